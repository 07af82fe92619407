"""Stages and positions, which files list as epochs, as runs, or as changes with no length."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from sleepbounds.errors import Option, UnsoundError
from sleepbounds.labfiles.clock import CLOCK_CHANGE, HOUR_S, ROUNDING_S, Timed
from sleepbounds.labfiles.export import USUAL_EPOCH_S
from sleepbounds.study import Draft, Mark, Stage

# The local hours that come twice, somewhere in the world, when summer time ends.
_REPEATED_HOURS = (23, 0, 1, 2, 3)


class Marked(NamedTuple):
    mark: Mark | None
    """None for a position that is not known, which still ends the one before it."""
    timed: Timed


def add_stages(stages: list[Marked], epoch_s: float | None, end_s: float | None, draft: Draft) -> None:
    """Stages with no length are read as epochs if most repeat the one before, and otherwise as changes."""
    _refuse_repeated_hour(stages, draft)
    bare = sorted((stage for stage in stages if not stage.timed.duration_s), key=lambda s: s.timed.start_s)
    pairs = [(a, b) for a, b in pairwise(bare) if b.timed.start_s > a.timed.start_s]
    if 2 * sum(a.mark is b.mark for a, b in pairs) > len(pairs):
        steps = Counter(round(b.timed.start_s - a.timed.start_s, 3) for a, b in pairs)
        length_s = epoch_s or steps.most_common(1)[0][0]
        stages = [
            s._replace(timed=s.timed._replace(duration_s=s.timed.duration_s or length_s)) for s in stages
        ]
    elif bare and end_s is None:
        last = max(stages, key=lambda stage: stage.timed.start_s)
        if not last.timed.duration_s and last.mark not in (Stage.WAKE, Stage.UNSCORED):
            cause = (
                "the last stage is sleep, and nothing says when it ends; give ",
                Option("recording-hours"),
            )
            raise UnsoundError(cause, draft.locate(last.timed.span.place))
        end_s = last.timed.start_s + (epoch_s or USUAL_EPOCH_S)
    add_runs(_with_whole_last_epoch(stages, epoch_s or USUAL_EPOCH_S), end_s or 0, draft)


def add_runs(runs: list[Marked], last_end_s: float, draft: Draft) -> None:
    """A stage or a position with no length lasts until the next."""
    starts = sorted({run.timed.start_s for run in runs})
    next_start = dict(pairwise([*starts, max([last_end_s, *starts[-1:]])]))
    for mark, (span, start_s, duration_s) in runs:
        if mark:
            draft.mark(mark, start_s, start_s + duration_s if duration_s else next_start[start_s], span.place)


def _with_whole_last_epoch(stages: list[Marked], epoch_s: float) -> list[Marked]:
    """If every epoch but the last is whole, extend the last to a whole epoch too."""
    partial = [stage for stage in stages if (stage.timed.duration_s or 0) % epoch_s]
    if len(partial) != 1 or len(stages) == 1:
        return stages
    last = max(stages, key=lambda stage: stage.timed.start_s)
    if last is not partial[0] or (last.timed.duration_s or 0) > epoch_s:
        return stages
    return [*stages, last._replace(timed=last.timed._replace(duration_s=epoch_s))]


def _refuse_repeated_hour(stages: list[Marked], draft: Draft) -> None:
    """Refuse local times that step back an hour once. The clocks changed, and an hour would be lost."""
    clocked = [stage.timed for stage in stages if not isinstance(stage.timed.span.onset, int | float)]
    ends_s = [timed.start_s + (timed.duration_s or USUAL_EPOCH_S) for timed in clocked]
    back = [n for n in range(1, len(clocked)) if clocked[n].start_s < ends_s[n - 1] - ROUNDING_S]
    if len(back) != 1:
        return
    span, start_s, _ = clocked[back[0]]
    if isinstance(span.onset, int | float) or span.onset.tzinfo or span.onset.hour not in _REPEATED_HOURS:
        return
    covered = any(clocked[n].start_s <= start_s < ends_s[n] for n in range(back[0]))
    if covered and abs(ends_s[back[0] - 1] - start_s - HOUR_S) <= USUAL_EPOCH_S:
        raise UnsoundError(("the stages go back an hour here; ", *CLOCK_CHANGE), draft.locate(span.place))
