"""Lights-off, oxygen figures and Cheyne-Stokes breathing. No index needs them, so none ever stops a study."""

import math
from collections import defaultdict
from datetime import date

from msgspec.structs import replace

from sleepbounds.study.assembly.draft import Draft, LabValue
from sleepbounds.study.assembly.frames import Frame
from sleepbounds.study.limits import MAX_DAYS_TO_REPORT, MAX_RECORDING_HOURS
from sleepbounds.study.terms import Term
from sleepbounds.study.values import Recording
from sleepbounds.study.vocabulary import SLEEP, LabFigure

# Lower saturations are a probe's dropouts, or fractions.
_PLAUSIBLE = {
    LabFigure.MEAN_SPO2: (50, 100),
    LabFigure.NADIR_SPO2: (30, 100),
    LabFigure.TIME_UNDER_90: (0, MAX_RECORDING_HOURS * 60),
    LabFigure.SHARE_UNDER_90: (0, 1),
    LabFigure.HYPOXIC_BURDEN: (0, 3000),
    LabFigure.CHEYNE_STOKES: (0, 1),
}
_IMPLAUSIBLE = "implausible, so it is unknown"
_EPOCH_MS = 30_000
_HALF_DAY_S = 12 * 3600


def with_lab_figures(
    recordings: tuple[Recording, ...], frames: list[Frame], draft: Draft
) -> tuple[Recording, ...]:
    if not (draft.lab_values or draft.lights or draft.nadirs):
        return recordings
    values, lights = defaultdict(list), defaultdict(list)
    for value in draft.lab_values:
        if value.at_s is None and len(frames) > 1:
            draft.skip(value.of, "it has no time to say which night it is of")
        else:
            values[_nearest(value.at_s or 0, frames)].append(value)
    for term, at_s in draft.lights:
        lights[_nearest(at_s, frames)].append((term, at_s))
    return tuple(
        replace(
            _with_lights(recording, lights[night], frame, draft),
            lab_figures=_figures(values[night], frame, draft),
            nadirs=_nadirs(recording, frame, draft),
        )
        for night, (recording, frame) in enumerate(zip(recordings, frames, strict=True))
    )


def _nearest(at_s: float, frames: list[Frame]) -> int:
    middles_ms = [frame.origin_ms + (frame.duration_ms or 0) / 2 for frame in frames]
    return min(range(len(frames)), key=lambda night: abs(middles_ms[night] - 1000 * at_s))


def _with_lights(
    recording: Recording, marks: list[tuple[Term, float]], frame: Frame, draft: Draft
) -> Recording:
    """The first lights-off and the last lights-on. Those between are breaks in the night."""
    end_ms = recording.duration_ms or MAX_RECORDING_HOURS * 3_600_000
    found = defaultdict(list)
    for term, at_s in marks:
        if 0 <= (ms := round(at_s * 1000, 0) - frame.origin_ms) <= end_ms + _EPOCH_MS:
            found[term].append(min(int(ms), end_ms))
        else:
            draft.skip(term, "outside the recording")
    off, on = min(found[Term.LIGHTS_OFF], default=None), max(found[Term.LIGHTS_ON], default=None)
    asleep = [(each.stages, each.stages.among(SLEEP)) for each in recording.scorings]
    first_ms = min((s.start_ms[rows][0] for s, rows in asleep if rows.any()), default=end_ms)
    last_ms = max((s.end_ms[rows][-1] for s, rows in asleep if rows.any()), default=0)
    if off is not None and off > first_ms + _EPOCH_MS:
        draft.skip(Term.LIGHTS_OFF, "sleep was scored before it")
        off = None
    if on is not None and (on < last_ms - _EPOCH_MS or on <= (off or 0)):
        draft.skip(Term.LIGHTS_ON, "it comes before the end of sleep")
        on = None
    return replace(recording, lights_off_ms=off, lights_on_ms=on)


def _figures(values: list[LabValue], frame: Frame, draft: Draft) -> dict[LabFigure, float]:
    given = defaultdict(set)
    for each in values:
        lowest, highest = _PLAUSIBLE[each.of]
        if each.of is LabFigure.TIME_UNDER_90 and frame.duration_ms:
            highest = math.ceil(frame.duration_ms / 60_000)
        if _is_of_another_night(each, frame, draft.day_of(frame.started), draft):
            draft.skip(each.of, "of another period")
        elif lowest <= each.value <= highest:
            given[each.of].add(round(float(each.value), 6))
        else:
            draft.skip(each.of, _IMPLAUSIBLE)
    figures = {}
    for of in filter(given.__contains__, LabFigure):
        if len(given[of]) > 1:
            draft.skip(of, "given twice with different values, so it is unknown", len(given[of]))
        else:
            (figures[of],) = given[of]
    if figures.get(LabFigure.NADIR_SPO2, 0) > figures.get(LabFigure.MEAN_SPO2, math.inf):
        for of in (LabFigure.MEAN_SPO2, LabFigure.NADIR_SPO2):
            draft.skip(of, "the nadir is above the mean, so both are unknown")
            del figures[of]
    return figures


def _is_of_another_night(value: LabValue, frame: Frame, day: date | None, draft: Draft) -> bool:
    if value.day and day and not -1 <= (value.day - day).days <= MAX_DAYS_TO_REPORT:
        return True
    if value.at_s is None or not (draft.zone_at and frame.started):
        return False
    since_start_s = value.at_s - frame.origin_ms / 1000
    if value.until_s is None or value.until_s <= value.at_s:
        return since_start_s < -_HALF_DAY_S
    length_s = frame.duration_ms / 1000 if frame.duration_ms else _HALF_DAY_S
    return not value.at_s - value.until_s < since_start_s < length_s


def _nadirs(recording: Recording, frame: Frame, draft: Draft) -> dict[int, float]:
    onsets_ms = {ms for each in recording.scorings for ms in each.events.start_ms.tolist()}
    lowest, highest = _PLAUSIBLE[LabFigure.NADIR_SPO2]
    nadirs: dict[int, float] = {}
    for at_s, value in draft.nadirs:
        if (ms := round(at_s * 1000) - frame.origin_ms) not in onsets_ms:
            continue
        if lowest <= value <= highest:
            nadirs[ms] = min(float(value), nadirs.get(ms, highest))
        else:
            draft.skip("lowest SpO2 of an event", _IMPLAUSIBLE)
    return dict(sorted(nadirs.items()))
