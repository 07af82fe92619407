"""Events and stages that do not fit the recording or each other, as when a date or a zone is wrong."""

import numpy as np

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.draft import Draft
from sleepbounds.study.assembly.frames import Frame
from sleepbounds.study.assembly.marks import MarkTable, covered_ms
from sleepbounds.study.values import Milliseconds, Recording, Scoring
from sleepbounds.study.vocabulary import BREATHING, SLEEP, StudyType

_MINUTE_MS, _HOUR_MS = 60_000, 3_600_000
_FEWEST_OUTSIDE_TO_REFUSE = 10
_SLEEP_OUTSIDE_TO_DOUBT_MS, _SLEEP_OUTSIDE_TO_REFUSE_MS = 5 * _MINUTE_MS, 2 * _HOUR_MS
_FEWEST_TO_BLAME_A_CLOCK = 10
_FEWEST_TO_TRY_A_SHIFT = 3


def check_sleep_outside(frames: list[Frame], marks: MarkTable, draft: Draft) -> None:
    """Stages are cut to the recordings. Much sleep outside them means another night or a wrong start."""
    if frames[0].duration_ms is None or frames[0].stated.study_type is StudyType.HOME_TEST:
        return
    periods = [(f.origin_ms, f.origin_ms + (f.duration_ms or 0)) for f in frames]
    rows = marks.among(SLEEP)
    for start_ms, end_ms in periods:
        rows &= (marks.start_ms < start_ms) | (marks.end_ms > end_ms)
    if not np.count_nonzero(rows):
        return
    starts_ms, ends_ms = np.array(periods).T
    with_sleep_ms = covered_ms(np.r_[starts_ms, marks.start_ms[rows]], np.r_[ends_ms, marks.end_ms[rows]])
    outside_ms = with_sleep_ms - covered_ms(starts_ms, ends_ms)
    found = f"{outside_ms / _MINUTE_MS:.0f} min of staged sleep lie outside the recording"
    if outside_ms > _SLEEP_OUTSIDE_TO_REFUSE_MS:
        cause = f"{found}. Check its start and its end, and describe each night as a study of its own"
        raise UnsoundError(cause, draft.locate(draft.marks.place[marks.row[rows.argmax()]]))
    if outside_ms > _SLEEP_OUTSIDE_TO_DOUBT_MS:
        draft.cautions.add(f"{found}, so its start or its end may be wrong")


def check_events_outside(
    recording: Recording, scoring: Scoring, marks: MarkTable, origin_ms: int, draft: Draft
) -> None:
    """If most events lie outside the recording, a date or zone is wrong, and the AHI would be too low."""
    events = scoring.events
    breathing = events.among(BREATHING)
    outside = recording.outside(events) & breathing
    count, total = np.count_nonzero(outside), np.count_nonzero(breathing)
    if count >= _FEWEST_OUTSIDE_TO_REFUSE and 2 * count > total:
        first = marks.among(BREATHING) & (marks.start_ms == events.start_ms[outside.argmax()] + origin_ms)
        cause = (
            f"{count} of the {total} apneas and hypopneas lie outside the recording, starting with this "
            "one; check their date and time zone"
        )
        raise UnsoundError(cause, draft.locate(draft.marks.place[marks.row[first.argmax()]]))


def doubt_clocks(recording: Recording, scoring: Scoring, draft: Draft) -> None:
    """Name a wrong clock where the signs are strong. The analysis says how many events were lost."""
    if recording.study_type is StudyType.HOME_TEST or not len(scoring.stages):
        return
    lost_ms = _missing_sleep(scoring)
    if len(lost_ms) < _FEWEST_TO_BLAME_A_CLOCK:
        return
    # Real nights lose a run of events where the hypnogram stops early, or in one spell of wake.
    is_spread = np.count_nonzero(np.bincount((lost_ms - lost_ms[0]) // (_HOUR_MS // 6))) >= 5
    if is_spread and fits_an_hour_off(scoring):
        draft.cautions.add("the events fit the stages better when moved by an hour, so a clock may be wrong")
    elif 2 * len(lost_ms) > np.count_nonzero(scoring.events.among(BREATHING)):
        draft.cautions.add("the events and the stages may be on different clocks")


def fits_an_hour_off(scoring: Scoring) -> bool:
    """Whether far fewer events would miss sleep an hour earlier or later. With few, that may be chance."""
    lost = len(_missing_sleep(scoring))
    return lost >= _FEWEST_TO_TRY_A_SHIFT and any(
        4 * len(_missing_sleep(scoring, by_ms)) <= lost for by_ms in (-_HOUR_MS, _HOUR_MS)
    )


def _missing_sleep(scoring: Scoring, moved_ms: int = 0) -> Milliseconds:
    """The onsets of the apneas and hypopneas that touch no sleep."""
    stages, events = scoring.stages, scoring.events
    asleep, rows = stages.among(SLEEP), events.among(BREATHING)
    start_ms, end_ms = events.start_ms[rows] + moved_ms, events.end_ms[rows] + moved_ms
    begun = stages.start_ms[asleep].searchsorted(end_ms, "right")
    return start_ms[begun <= stages.end_ms[asleep].searchsorted(start_ms, "right")]
