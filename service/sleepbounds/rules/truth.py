"""Three-valued logic, for all policies in one pass.

A criterion is looked at in five views, from the strictest to the most lenient, and a set of views is
five bits. A `Truth` is three such sets: the views in which the criterion is surely met with the doubtful
events left out, those in which it is surely met with them in, and those in which it can be met at all.
"All of" is then `&` and "any of" is `|`, which decides the whole rule twice and for every policy at once.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct

Views = int
Truth = int

CAUTIOUS_EXCLUSIVE, EXCLUSIVE, STANDARD, INCLUSIVE, CAUTIOUS_INCLUSIVE = 1, 2, 4, 8, 16

# What is met in one view is met in every more lenient one, so no other sets occur.
FROM_INCLUSIVE = INCLUSIVE | CAUTIOUS_INCLUSIVE
FROM_STANDARD = STANDARD | FROM_INCLUSIVE
FROM_EXCLUSIVE = EXCLUSIVE | FROM_STANDARD
EVERY_VIEW = CAUTIOUS_EXCLUSIVE | FROM_EXCLUSIVE


class Status(StrEnum):
    MET = "met"
    NOT_MET = "not met"
    UNKNOWN = "unknown"
    NOT_DOCUMENTED = "not documented"


# Looking a member up on its enum takes longer than all else in `status_in`.
_MET, _NOT_MET, _UNKNOWN = Status.MET, Status.NOT_MET, Status.UNKNOWN


def truth_of(with_least: Views, with_most: Views, possibly: Views) -> Truth:
    return with_least | with_most << 5 | possibly << 10


def status_in(view: Views, truth: Truth) -> Status:
    if truth & truth >> 5 & view:
        return _MET
    return _UNKNOWN if truth >> 10 & view else _NOT_MET


TRUE = truth_of(EVERY_VIEW, EVERY_VIEW, EVERY_VIEW)
UNKNOWN = truth_of(0, 0, EVERY_VIEW)
FALSE = truth_of(0, 0, 0)


class Group(Struct, frozen=True):
    """All of its parts, or any of them. A number stands for the criterion at that place in the rule."""

    needs_all: bool
    parts: tuple["int | Group", ...]

    def truth(self, truths: Sequence[Truth]) -> Truth:
        result = TRUE if self.needs_all else FALSE
        for part in self.parts:
            truth = truths[part] if isinstance(part, int) else part.truth(truths)
            result = result & truth if self.needs_all else result | truth
        return result

    def open_questions(self, truths: Sequence[Truth], view: Views) -> Iterator[int]:
        """The unknown criteria on which this group hangs: none from a branch that is settled."""
        if status_in(view, self.truth(truths)) is not _UNKNOWN:
            return
        for part in self.parts:
            if isinstance(part, Group):
                yield from part.open_questions(truths, view)
            elif status_in(view, truths[part]) is _UNKNOWN:
                yield part

    def __str__(self) -> str:
        """With the criteria numbered from one: `1 or (2 and 3)`."""
        words = (str(part + 1) if isinstance(part, int) else f"({part})" for part in self.parts)
        return (" and " if self.needs_all else " or ").join(words)
