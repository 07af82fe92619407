"""Telling scorers apart. Several people may share the work on a night and still make one scoring."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sleepbounds.errors import UnsoundError
from sleepbounds.study.draft import Draft, Summary
from sleepbounds.study.frames import Frame
from sleepbounds.study.limits import MAX_SCORERS
from sleepbounds.study.marks import MarkTable
from sleepbounds.study.values import Milliseconds
from sleepbounds.study.vocabulary import (
    APNEAS,
    FAMILY_OF,
    FAMILY_OF_INDEX,
    HYPOPNEAS,
    KINDS_OF,
    EventKind,
    Family,
    Index,
    Mark,
    Position,
    Stage,
)

_NOBODY = -1
_MARKS_OF_TASK: dict[str, tuple[Mark, ...]] = {"stages": tuple(Stage), "positions": tuple(Position)}
_MARKS_OF_TASK.update(KINDS_OF.items())


class Work(NamedTuple):
    """What goes into one scoring."""

    scorer: str | None
    marks: MarkTable
    summaries: list[Summary]
    declared: frozenset[EventKind]


def split_by_scorer(frame: Frame, draft: Draft) -> list[Work]:
    """One scoring for each scorer of a task that was done twice; all else is common to them."""
    declared = [(header.scorer, kind) for header in frame.headers for kind in header.scored]
    whole = [Work(None, frame.marks, frame.summaries, frozenset(kind for _, kind in declared))]
    names = sorted(filter(None, {*draft.marks.scorer, *(summary.scorer for summary in frame.summaries)}))
    if len(names) < 2:
        return whole
    number_of = {name: number for number, name in enumerate(names)}
    who = np.array(
        [number_of.get(draft.marks.scorer[row] or "", _NOBODY) for row in frame.marks.row.tolist()]
    )
    contested = [task for task in _MARKS_OF_TASK if _done_twice(task, frame, who)]
    if not contested:
        return whole

    own = frame.marks.among(tuple(mark for task in contested for mark in _MARKS_OF_TASK[task])) & (who >= 0)
    owners = [summary.scorer if _task_of(summary) in contested else None for summary in frame.summaries]
    scorers = {names[number] for number in np.unique(who[own])} | set(filter(None, owners))
    scorers |= {name for name, kind in declared if name and FAMILY_OF[kind] in contested}
    if len(scorers) > MAX_SCORERS:
        raise UnsoundError(f"{len(scorers)} scorers; the limit is {MAX_SCORERS}", draft.locate(-1))
    return [
        Work(
            name,
            frame.marks.take(~own | (who == number_of.get(name, len(names)))),
            [s for s, owner in zip(frame.summaries, owners, strict=True) if owner in (None, name)],
            # Someone who only staged did not find zero events, whatever was declared for the study.
            frozenset(kind for by, kind in declared if by == name or FAMILY_OF[kind] not in contested),
        )
        for name in sorted(scorers)
    ]


def _task_of(summary: Summary) -> str:
    if isinstance(summary.of, EventKind):
        return FAMILY_OF[summary.of]
    return FAMILY_OF_INDEX[summary.of] if isinstance(summary.of, Index) else "stages"


def _done_twice(task: str, frame: Frame, who: NDArray[np.intp]) -> bool:
    givers = defaultdict(set)
    for summary in frame.summaries:
        if summary.scorer and _task_of(summary) == task:
            givers[summary.of].add(summary.scorer)
    if any(len(scorers) > 1 for scorers in givers.values()):
        return True
    marks = frame.marks
    if task not in KINDS_OF:
        rows = marks.among(_MARKS_OF_TASK[task]) & (who >= 0)
        return _overlap(marks.start_ms[rows], marks.end_ms[rows] - 1000, who[rows])
    # One person may score the apneas and a machine the hypopneas, so those are compared apart.
    for kinds in (APNEAS, HYPOPNEAS) if task == Family.BREATHING else (_MARKS_OF_TASK[task],):
        rows = marks.among(kinds) & (who >= 0)
        scorers, first, inverse = np.unique(who[rows], return_index=True, return_inverse=True)
        last_ms = np.full(len(scorers), np.iinfo(np.int64).min)
        np.maximum.at(last_ms, inverse, marks.end_ms[rows])
        by_time = np.argsort(first)
        if _overlap(marks.start_ms[rows][first][by_time], last_ms[by_time], scorers[by_time]):
            return True
    # But where most of their events coincide, they are the same events under different names.
    rows = marks.among(_MARKS_OF_TASK[task]) & (who >= 0)
    shared = (marks.start_ms[rows][1:] < marks.end_ms[rows][:-1]) & (np.diff(who[rows]) != 0)
    return bool(shared.any() and 2 * shared.sum() > np.unique(who[rows], return_counts=True)[1].min())


def _overlap(start_ms: Milliseconds, end_ms: Milliseconds, who: NDArray[np.intp]) -> bool:
    """Whether spans of two different people, sorted by start, share any time."""
    reach_ms, holder = -np.inf, _NOBODY
    for start, end, person in zip(start_ms.tolist(), end_ms.tolist(), who.tolist(), strict=True):
        if start < reach_ms and person != holder:
            return True
        if end > reach_ms:
            reach_ms, holder = end, person
    return False
