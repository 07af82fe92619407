"""Values that are possible in their format, and cannot be true of a sleep study."""

from datetime import date, timedelta

import numpy as np

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.draft import Draft
from sleepbounds.study.assembly.marks import MarkTable
from sleepbounds.study.measures import MEASURES
from sleepbounds.study.values import Scoring
from sleepbounds.study.vocabulary import BREATHING, TOTAL_INDICES, EventKind, Index

# A clock that was never set shows this day or an earlier one.
_LAST_CLOCK_ORIGIN = date(1980, 1, 2)
# Anonymised EDF files show one of these.
_STAND_IN_DAYS = (date(1985, 1, 1), date(2000, 1, 1))
_YEAR = timedelta(days=366)

# The deepest of the 36,000 falls in the public nights is 48 points.
_DEEPEST_FALL = 60
# No scored fall is this shallow, so such a value is a fraction, or noise.
_SHALLOWEST_FALL = 0.3
_FEWEST_FOR_A_PATTERN = 3
_SHORTEST_MS, _LONGEST_MS = 1000, 180_000
_HIGHEST_INDEX = 200


def is_stand_in(day: date, received: date) -> bool:
    """Whether no study can have been made on this day. The study is then taken as undated.

    This is the last check, for every format. `labfiles/placeholders.py` earlier drops the few dates that
    programs are known to write for "none", so that the file's times can still be placed by `--start`.
    """
    return day <= _LAST_CLOCK_ORIGIN or day in _STAND_IN_DAYS or day - received > _YEAR


def with_plausible_falls(marks: MarkTable, draft: Draft) -> MarkTable:
    """Refuse falls that are mostly fractions. Stray ones, saturations and dropouts become unknown."""
    falls = marks.desaturation
    if not np.count_nonzero((falls > _DEEPEST_FALL) | ((falls > 0) & (falls < 1))):
        return marks
    falls = falls.copy()
    separate = marks.among((EventKind.DESATURATION,))
    # The two may come from different columns, so each is judged on its own.
    for stated in (separate & (falls > 0), ~separate & (falls > 0)):
        fractions, too_deep = stated & (falls < 1), stated & (falls > _DEEPEST_FALL)
        if _is_pattern(np.count_nonzero(fractions), np.count_nonzero(stated)):
            row = fractions.argmax()
            cause = (
                f"most desaturations are under 1, as this {falls[row]:g} is, so they look like fractions. "
                "Give each fall in points of %: 4 for a fall from 96% to 92%"
            )
            raise UnsoundError(cause, draft.locate(draft.marks.place[marks.row[row]]))
        if _is_pattern(np.count_nonzero(too_deep), np.count_nonzero(stated)):
            too_deep = stated
            draft.cautions.add("the depths of desaturation look like saturations, so they were not used")
        if unknown := int(np.count_nonzero(too_deep)):
            draft.skip("depth of a desaturation", f"no fall is over {_DEEPEST_FALL} points", unknown)
            falls[too_deep] = np.nan
        if unknown := int(np.count_nonzero(too_shallow := fractions & (falls < _SHALLOWEST_FALL))):
            draft.skip("depth of a desaturation", "it looks like a fraction, and not points of %", unknown)
            falls[too_shallow] = np.nan
    return marks._replace(desaturation=falls)


def doubt_units(scoring: Scoring, draft: Draft) -> None:
    """Raise a caution where durations or a reported index seem to be in another unit."""
    events = scoring.events
    duration_ms = (events.end_ms - events.start_ms)[events.among(BREATHING)]
    for odd, words in (
        ((duration_ms > 0) & (duration_ms < _SHORTEST_MS), "under a second"),
        (duration_ms > _LONGEST_MS, "over 3 minutes"),
    ):
        if _is_pattern(np.count_nonzero(odd), len(duration_ms)):
            draft.cautions.add(f"most apneas and hypopneas last {words}, so the unit of time may be wrong")
    for index, rate in scoring.reported.items():
        if rate > _HIGHEST_INDEX and index in (*TOTAL_INDICES, Index.RDI):
            draft.cautions.add(f"the reported {MEASURES[index].name} of {rate:g}/h may be a count")


def _is_pattern(odd: int | np.intp, total: int | np.intp) -> bool:
    return bool(odd >= _FEWEST_FOR_A_PATTERN and 2 * odd > total)
