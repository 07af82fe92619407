"""Telling scorers apart. Several people may share the work on a night and still make one scoring."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.draft import Draft, ReportedFigure
from sleepbounds.study.assembly.frames import Frame
from sleepbounds.study.assembly.marks import MarkTable, covered_ms
from sleepbounds.study.limits import MAX_SCORERS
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
    same_events,
)

UNNAMED = "unnamed scorer"

# Performers are compared in pairs, and not all of them need be scorers.
_MAX_PERFORMERS = 4 * MAX_SCORERS
_MARKS_OF_TASK: dict[str, tuple[Mark, ...]] = {"stages": tuple(Stage), "positions": tuple(Position)}
_MARKS_OF_TASK.update(KINDS_OF.items())


class ScorerWork(NamedTuple):
    """What goes into one scoring."""

    scorer: str | None
    marks: MarkTable
    summaries: list[ReportedFigure]
    declared: frozenset[EventKind]


def split_by_scorer(frame: Frame, draft: Draft) -> list[ScorerWork]:
    """Make one scoring for each independent scorer, or a single scoring if there is none.

    Performers are independent scorers if they did the same task, such as staging, over the same time.
    Each keeps their own marks for a task that several of them did. All other marks go into every scoring.
    """
    declared = [(header.scorer, kind) for header in frame.headers for kind in header.scored]
    whole = [ScorerWork(None, frame.marks, frame.summaries, frozenset(kind for _, kind in declared))]
    if len({*draft.marks.scorer, *(s.scorer for s in frame.summaries), *(by for by, _ in declared)}) < 2:
        return whole
    performers = [draft.marks.scorer[row] or UNNAMED for row in frame.marks.row]
    numbers = {name: number for number, name in enumerate(sorted(set(performers)))}
    _check_number(len({*numbers, *(summary.scorer for summary in frame.summaries)}), _MAX_PERFORMERS, draft)
    who = np.array([numbers[name] for name in performers], np.intp)
    marks_by = {name: frame.marks.take(who == number) for name, number in numbers.items()}
    scorers = set(_independent_scorers(marks_by, frame.summaries, declared))
    _check_number(len(scorers), MAX_SCORERS, draft)
    if not scorers:
        return whole

    done = {
        (name, task)
        for name, own in marks_by.items()
        for task, of in _MARKS_OF_TASK.items()
        if own.among(of).any()
    }
    done |= {(summary.scorer or "", _task_of(summary)) for summary in frame.summaries}
    done |= {(by or "", FAMILY_OF[kind]) for by, kind in declared}
    repeated = {task for task in _MARKS_OF_TASK if sum((scorer, task) in done for scorer in scorers) > 1}
    owned = frame.marks.among(tuple(mark for task in sorted(repeated) for mark in _MARKS_OF_TASK[task]))
    owned &= np.isin(who, [numbers[name] for name in scorers if name in numbers])

    def work_of(name: str) -> ScorerWork:
        others = scorers - {name}
        return ScorerWork(
            name,
            frame.marks.take(~owned | (who == numbers.get(name, -1))),
            [s for s in frame.summaries if not (s.scorer in others and _task_of(s) in repeated)],
            # Someone who only staged did not find zero events, whatever was declared for the study.
            frozenset(
                kind
                for _, kind in declared
                if (name, FAMILY_OF[kind]) in done or FAMILY_OF[kind] not in repeated
            ),
        )

    return [work_of(name) for name in sorted(scorers)]


def _check_number(number: int, limit: int, draft: Draft) -> None:
    if number > limit:
        raise UnsoundError(f"{number} performers; the limit is {MAX_SCORERS} scorers", draft.locate(-1))


def _task_of(summary: ReportedFigure) -> str:
    if isinstance(summary.of, EventKind):
        return FAMILY_OF[summary.of]
    return FAMILY_OF_INDEX[summary.of] if isinstance(summary.of, Index) else "stages"


def _independent_scorers(
    marks_by: dict[str, MarkTable],
    summaries: list[ReportedFigure],
    declared: list[tuple[str | None, EventKind]],
) -> Iterator[str]:
    # A reported figure or a declaration covers the whole recording, so two of them always overlap.
    claims: defaultdict[object, set[str]] = defaultdict(set)
    for summary in summaries:
        for of in same_events(summary.of) if isinstance(summary.of, EventKind) else (summary.of,):
            claims[frozenset((of, summary.of))].update(filter(None, [summary.scorer]))
    for by, kind in declared:
        claims[FAMILY_OF[kind]].update(filter(None, [by]))
    for people in claims.values():
        yield from people if len(people) > 1 else ()
    for task, kinds in _MARKS_OF_TASK.items():
        doers = {
            name: own for name, marks in marks_by.items() if len((own := marks.take(marks.among(kinds))).row)
        }
        for pair in combinations(doers, 2):
            if _did_the_same(task, doers[pair[0]], doers[pair[1]], both_named=UNNAMED not in pair):
                yield from pair


def _did_the_same(task: str, one: MarkTable, other: MarkTable, both_named: bool) -> bool:
    """Whether most of one performer's work overlaps the other's. A brief overlap is only a hand-over."""
    coincide = _mostly_shared(one.start_ms, one.end_ms, other.start_ms, other.end_ms)
    if task not in KINDS_OF:
        return coincide and both_named
    if coincide or not both_named:
        return coincide
    # One person may score the apneas and a machine the hypopneas, so those are compared apart.
    for kinds in (APNEAS, HYPOPNEAS) if task == Family.BREATHING else (_MARKS_OF_TASK[task],):
        a, b = one.take(one.among(kinds)), other.take(other.among(kinds))
        if (
            len(a.row)
            and len(b.row)
            and _mostly_shared(a.start_ms[:1], a.end_ms[-1:], b.start_ms[:1], b.end_ms[-1:])
        ):
            return True
    return False


def _mostly_shared(
    a_start: Milliseconds, a_end: Milliseconds, b_start: Milliseconds, b_end: Milliseconds
) -> bool:
    a_ms, b_ms = covered_ms(a_start, a_end), covered_ms(b_start, b_end)
    shared_ms = a_ms + b_ms - covered_ms(np.append(a_start, b_start), np.append(a_end, b_end))
    return 2 * shared_ms > min(a_ms, b_ms)
