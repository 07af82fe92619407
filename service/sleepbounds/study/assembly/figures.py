"""The figures that were sent for a whole recording: counts, reported indices and the sleep time."""

import math
from collections import defaultdict
from datetime import date
from itertools import pairwise

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.draft import Draft, ReportedFigure
from sleepbounds.study.assembly.marks import MarkTable
from sleepbounds.study.limits import MAX_DAYS_TO_REPORT
from sleepbounds.study.terms import Term
from sleepbounds.study.vocabulary import BREATHING_INDICES, EventKind, Index, same_events

ALL_BREATHING = "count of apneas and hypopneas"

_LARGEST = 1e9
_FEWEST_TO_BE_A_TOTAL = 10
_LONGEST_BREAK_S = 4 * 3600
# Reported indices are rounded, some of them to whole numbers.
_ROUNDING = 1.0
_PARTS_AND_WHOLES = (
    (Index.AHI_4, Index.AHI),
    (Index.AHI_4, Index.AHI_3A),
    (Index.CAI, Index.AHI),
    (Index.CAI, Index.AHI_4),
    (Index.CAI, Index.CAHI),
)


def figures_of(
    summaries: list[ReportedFigure], marks: MarkTable, day: date | None, draft: Draft
) -> dict[str, float]:
    """Reduce the reported figures to one value for each count, index or time. `day` is the recording's."""
    given: dict[str, list[ReportedFigure]] = defaultdict(list)
    for summary in summaries:
        if cause := _fault(summary):
            if not isinstance(summary.of, Index) or summary.of in BREATHING_INDICES:
                raise UnsoundError(cause, draft.locate(summary.place))
            draft.skip(summary.of, "its value cannot be true")
        elif summary.day and day and abs((summary.day - day).days) > MAX_DAYS_TO_REPORT:
            cause = f"{summary.of} is dated {summary.day} and the study {day}; send one study at a time"
            raise UnsoundError(cause, draft.locate(summary.place))
        else:
            of = ALL_BREATHING if summary.is_total and summary.of is Index.AHI else summary.of
            given[of].append(summary)
    figures: dict[str, float] = {of: _one_value(alike, draft) for of, alike in given.items()}
    for untyped in (EventKind.APNEA, EventKind.HYPOPNEA):
        if untyped in given and not marks.among(same_events(untyped)).any():
            figures[untyped] = _untyped_count(untyped, given[untyped], figures, draft)
    for part, whole in _PARTS_AND_WHOLES:
        if figures.get(part, 0) > figures.get(whole, math.inf) + _ROUNDING:
            cause = f"{part} is a part of {whole}, but is {figures[part]:g} against {figures[whole]:g}"
            raise UnsoundError(cause, draft.locate(given[part][0].place))
    return figures


def _untyped_count(
    untyped: EventKind, alike: list[ReportedFigure], figures: dict[str, float], draft: Draft
) -> float:
    """`apnea` and `hypopnea` count events with no type. A total left under them would count twice."""
    count, place = figures[untyped], draft.locate(alike[0].place)
    typed = sum(figures.get(kind, 0) for kind in same_events(untyped) if kind is not untyped)
    if any(each.is_total for each in alike):
        if typed > count:
            cause = f"the {untyped}s by type are part of this total, but are {typed:g} against {count:g}"
            raise UnsoundError(cause, place)
        return count - typed
    if count == typed >= _FEWEST_TO_BE_A_TOTAL:
        cause = (
            f"the count of `{untyped}`, {count:g}, equals the sum of the typed counts, so it may be their "
            "total or further events: send either the total or the counts by type"
        )
        raise UnsoundError(cause, place)
    return count


def _fault(summary: ReportedFigure) -> str | None:
    of, value = summary.of, summary.value
    if not (math.isfinite(value) and value >= 0):
        return f"{of} must be a finite number, 0 or more, not {value:g}"
    if value > _LARGEST:
        return f"{of} is {value:g}, far over the limit"
    if (isinstance(of, EventKind) or summary.is_total) and value != int(value):
        return f"a count of {of} must be a whole number, not {value:g}"
    return None


def _one_value(alike: list[ReportedFigure], draft: Draft) -> float:
    """Add up counts or times of separate periods. Any other repeat must be the same figure sent twice."""
    first = alike[0]
    distinct = {(each.at_s, each.until_s, each.value) for each in alike}
    periods = sorted((start, end) for start, end, _ in distinct if start is not None and end is not None)
    adds_up = first.is_total or not isinstance(first.of, Index)
    if (
        adds_up
        and len(periods) == len(distinct)
        and all(a[1] <= b[0] and a != b for a, b in pairwise(periods))
    ):
        if first.of is Term.TOTAL_SLEEP_TIME and any(
            b[0] - a[1] > _LONGEST_BREAK_S for a, b in pairwise(periods)
        ):
            cause = "the sleep times are of different nights; describe each night as a study of its own"
            raise UnsoundError(cause, draft.locate(alike[-1].place))
        return math.fsum(value for _, _, value in distinct)
    moments = {start for start, _, _ in distinct} - {None}
    if len({value for _, _, value in distinct}) > 1 or (adds_up and len(moments) > 1):
        cause = (
            f"{first.of} is given twice for one recording, with another value or time. Give it once, "
            "or give counts and sleep times for periods that do not overlap"
        )
        raise UnsoundError(cause, draft.locate(alike[-1].place))
    return float(first.value)
