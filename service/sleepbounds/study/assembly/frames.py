"""Where each recording begins and ends, and which marks and figures belong to it."""

from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import TypeVar

import numpy as np

from sleepbounds.errors import UnsoundError
from sleepbounds.study.assembly.belonging import own_figures
from sleepbounds.study.assembly.draft import Draft, HypnodensityDraft, RecordingDraft, ReportedFigure
from sleepbounds.study.assembly.marks import MarkTable
from sleepbounds.study.limits import MAX_RECORDING_HOURS, MAX_RECORDINGS
from sleepbounds.study.vocabulary import SLEEP, EventKind, Stage, StudyType

_Value = TypeVar("_Value")
_EVENTS, _STAGES = tuple(EventKind), tuple(Stage)


@dataclass(slots=True)
class Frame:
    """The time frame of one recording and the data that fall in it, before they are split by scorer."""

    stated: RecordingDraft
    headers: list[RecordingDraft]
    """Every description of this recording that was sent. `stated` combines them."""
    marks: MarkTable
    summaries: list[ReportedFigure]
    origin_ms: int = 0
    duration_ms: int | None = None
    started: datetime | None = None
    hypnodensity: HypnodensityDraft | None = None
    is_unscored: bool = False
    """Its stages are the hypnodensity's most likely ones."""


def frame_recordings(draft: Draft, marks: MarkTable) -> list[Frame]:
    groups = _same_recordings(draft)
    if len(groups) > MAX_RECORDINGS:
        place = draft.locate(groups[MAX_RECORDINGS][0].place)
        raise UnsoundError(f"{len(groups)} recordings; the limit is {MAX_RECORDINGS}", place)
    frames = [Frame(_combined(group, draft), group, marks, draft.summaries) for group in groups]
    if len(frames) > 1:
        _distribute(frames, draft)
    for frame in frames:
        _choose_stages(frame, draft)
        frame.summaries = own_figures(frame.summaries, frame.stated, frame.marks, draft)
        _set_extent(frame, draft)
    return frames


def _same_recordings(draft: Draft) -> list[list[RecordingDraft]]:
    """Descriptions whose periods overlap are of one recording, sent twice or by several scorers."""
    timed, untimed = [], []
    for header in draft.recordings:
        if header.start_s is None or header.end_s is None:
            untimed.append(header)
        elif header.end_s < header.start_s:
            raise UnsoundError("the recording ends before it starts", draft.locate(header.place))
        else:
            timed.append((header.start_s, header.end_s, header))
    groups: list[list[RecordingDraft]] = []
    reach_s = -np.inf
    for start_s, end_s, header in sorted(timed, key=lambda period: period[:2]):
        if start_s >= reach_s:
            groups.append([])
        groups[-1].append(header)
        reach_s = max(reach_s, end_s)
    if not untimed:
        return groups or [[]]
    if len(groups) > 1 or len({header.start_s for header in draft.recordings} - {None}) > 1:
        cause = "with several recordings, each needs a start and an end"
        raise UnsoundError(cause, draft.locate(untimed[0].place))
    return [draft.recordings]


def _combined(headers: list[RecordingDraft], draft: Draft) -> RecordingDraft:
    if len(headers) <= 1:
        return headers[0] if headers else RecordingDraft(place=-1)

    def agreed(values: set[_Value | None], what: str) -> _Value | None:
        if len(values := values - {None}) > 1:
            cause = f"two descriptions of one recording disagree on its {what}"
            raise UnsoundError(cause, draft.locate(headers[-1].place))
        return next(iter(values), None)

    return replace(
        min(headers, key=lambda header: np.inf if header.start_s is None else header.start_s),
        end_s=max((header.end_s for header in headers if header.end_s is not None), default=None),
        study_type=agreed({header.study_type for header in headers}, "study type"),
        hypopnea_rule=agreed({header.hypopnea_rule for header in headers}, "hypopnea rule"),
        pap_start_s=agreed({header.pap_start_s for header in headers}, "start of PAP"),
    )


def _distribute(frames: list[Frame], draft: Draft) -> None:
    """Give each event and figure to the nearest recording. A stage or position may span several."""
    borders_s = [((a.stated.end_s or 0) + (b.stated.start_s or 0)) / 2 for a, b in pairwise(frames)]
    for summary in draft.summaries:
        if summary.at_s is None:
            cause = f"with several recordings, {summary.of} needs a time within the one that it belongs to"
            raise UnsoundError(cause, draft.locate(summary.place))
    marks = frames[0].marks
    nearest = np.searchsorted(borders_s, marks.start_ms / 1000, side="right")
    last_touched = np.searchsorted(borders_s, marks.end_ms / 1000)
    last_touched = np.where(marks.among(_EVENTS), nearest, np.maximum(nearest, last_touched))
    homes = np.searchsorted(borders_s, [summary.at_s or 0 for summary in draft.summaries], side="right")
    for number, frame in enumerate(frames):
        frame.marks = marks.take((nearest <= number) & (number <= last_touched))
        frame.summaries = [s for s, home in zip(draft.summaries, homes, strict=True) if home == number]


def _choose_stages(frame: Frame, draft: Draft) -> None:
    """Scored stages go before those of a hypnodensity, unless they are all `unscored`."""
    marks = frame.marks
    own = [(given, has) for given, rows in draft.likeliest if (has := np.isin(marks.row, rows)).any()]
    if not own:
        return
    if len(own) > 1:
        raise UnsoundError("a recording can have only one hypnodensity", own[1][0].source)
    [(frame.hypnodensity, likeliest)] = own
    frame.is_unscored = not (marks.among((Stage.WAKE, *SLEEP)) & ~likeliest).any()
    frame.marks = marks.take(likeliest | ~marks.among(_STAGES) if frame.is_unscored else ~likeliest)


def _set_extent(frame: Frame, draft: Draft) -> None:
    """Take a missing start or end from the hypnogram. Without one, the other marks give only the start."""
    stated = frame.stated
    start_ms = None if stated.start_s is None else round(stated.start_s * 1000)
    end_ms = None if stated.end_s is None else round(stated.end_s * 1000)
    last_ms, place = end_ms, stated.place
    frame.started = stated.started
    if start_ms is None or end_ms is None:
        staged = frame.marks.among(_STAGES)
        marks = frame.marks.take(staged) if staged.any() else frame.marks
        if end_ms is None and len(marks.row):
            last_ms, place = int(marks.end_ms.max()), draft.marks.place[marks.row[marks.end_ms.argmax()]]
            end_ms = last_ms if staged.any() and stated.study_type is not StudyType.HOME_TEST else None
        if start_ms is None:
            start_ms, frame.started = _first_moment(marks, frame.summaries, draft)
    frame.origin_ms = start_ms or 0
    frame.duration_ms = None if end_ms is None or start_ms is None else end_ms - start_ms
    if last_ms is not None and start_ms is not None and last_ms - start_ms > MAX_RECORDING_HOURS * 3_600_000:
        cause = (
            f"the recording spans {(last_ms - start_ms) / 3_600_000:.2f} h; the limit is "
            f"{MAX_RECORDING_HOURS} h. Check the dates, and describe each night as a study of its own"
        )
        raise UnsoundError(cause, draft.locate(place))


def _first_moment(
    marks: MarkTable, summaries: list[ReportedFigure], draft: Draft
) -> tuple[int | None, datetime | None]:
    moments = [(round(s.at_s * 1000), s.place) for s in summaries if s.at_s is not None]
    if len(marks.row):
        first_rows = marks.row[marks.start_ms == marks.start_ms[0]]
        moments = [(int(marks.start_ms[0]), draft.marks.place[row]) for row in first_rows]
    if not moments or draft.zone_at is None:
        return min(moments)[0] if moments else None, None
    start_ms = min(moments)[0]
    # The first moment may be written in several zones. The order of the input must not pick the date.
    written = {draft.zone_at(place) for ms, place in moments if ms == start_ms}
    return start_ms, min((datetime.fromtimestamp(start_ms / 1000, zone) for zone in written), key=str)
