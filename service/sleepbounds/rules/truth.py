"""Three-valued logic (met, not met, unknown), worked out for every policy at once."""

from collections.abc import Iterator, Sequence
from enum import IntEnum, StrEnum, auto

from msgspec import Struct


class View(IntEnum):
    """The ways to compare an interval with a limit, from the strictest to the most lenient.

    What is met in one view is met in every later one, so it is enough to know the first view that is met.
    The two cautious views use the wider `clustered` interval, and decide whether a verdict is robust.
    """

    CAUTIOUS_EXCLUSIVE = auto()
    EXCLUSIVE = auto()
    STANDARD = auto()
    INCLUSIVE = auto()
    CAUTIOUS_INCLUSIVE = auto()
    NEVER = auto()
    """Stands for the first view of something that is met in none."""


class Status(StrEnum):
    MET = "met"
    NOT_MET = "not met"
    UNKNOWN = "unknown"
    NOT_DOCUMENTED = "not documented"


# On Python 3.11, finding a member on its enum takes longer than the comparison that it is needed for.
CAUTIOUS_EXCLUSIVE, EXCLUSIVE, STANDARD, INCLUSIVE, CAUTIOUS_INCLUSIVE, NEVER = View
ALWAYS = CAUTIOUS_EXCLUSIVE
_MET, _NOT_MET, _UNKNOWN = Status.MET, Status.NOT_MET, Status.UNKNOWN


Truth = int
"""Where a criterion, or a whole rule, is met: a bit for each view under each of three assumptions.

So `&` and `|` are the logic's "and" and "or", for all views and assumptions at once.
"""

_WITH_LEAST, _WITH_MOST, _POSSIBLY = 1, 1 << NEVER, 1 << 2 * NEVER
_SURELY = _WITH_LEAST | _WITH_MOST


def met_from(with_least: View, with_most: View, possibly: View) -> Truth:
    """From the first view that is met under each assumption.

    The events of unknown rule or type are left out `with_least`, and counted `with_most`. It is `possibly`
    met if everything unknown turns out in its favour.
    """
    return (
        _ONWARDS[with_least] * _WITH_LEAST | _ONWARDS[with_most] * _WITH_MOST | _ONWARDS[possibly] * _POSSIBLY
    )


def status_of(truth: Truth, view: View) -> Status:
    in_view = truth >> view
    if in_view & _SURELY == _SURELY:
        return _MET
    return _UNKNOWN if in_view & _POSSIBLY else _NOT_MET


_ONWARDS = {first: sum(1 << view for view in View if first <= view < NEVER) for first in View}
TRUE = met_from(ALWAYS, ALWAYS, ALWAYS)
UNKNOWN = met_from(NEVER, NEVER, ALWAYS)
FALSE = met_from(NEVER, NEVER, NEVER)


class Group(Struct, frozen=True):
    """Requires all of its parts, or any of them. A number is the position of a criterion in the rule."""

    needs_all: bool
    parts: tuple["int | Group", ...]

    def truth(self, truths: Sequence[Truth]) -> Truth:
        result = TRUE if self.needs_all else FALSE
        for part in self.parts:
            truth = truths[part] if isinstance(part, int) else part.truth(truths)
            result = result & truth if self.needs_all else result | truth
        return result

    def open_questions(self, truths: Sequence[Truth], view: View) -> Iterator[int]:
        """The unknown criteria that could change this group's status. A settled branch has none."""
        if status_of(self.truth(truths), view) is not _UNKNOWN:
            return
        for part in self.parts:
            if isinstance(part, Group):
                yield from part.open_questions(truths, view)
            elif status_of(truths[part], view) is _UNKNOWN:
                yield part

    def grounds(self, truths: Sequence[Truth], view: View) -> Iterator[int]:
        """The fewest known criteria that explain this group's status. One settles an `any` that is met."""
        statuses = [status_of(truths[p] if isinstance(p, int) else p.truth(truths), view) for p in self.parts]
        settling = _NOT_MET if self.needs_all else _MET
        for part in [self.parts[statuses.index(settling)]] if settling in statuses else self.parts:
            if isinstance(part, Group):
                yield from part.grounds(truths, view)
            elif status_of(truths[part], view) is not _UNKNOWN:
                yield part

    def __str__(self) -> str:
        """The logic in words, with the criteria numbered from one: `1 or (2 and 3)`."""
        words = (str(part + 1) if isinstance(part, int) else f"({part})" for part in self.parts)
        return (" and " if self.needs_all else " or ").join(words)
