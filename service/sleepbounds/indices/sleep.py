"""Figures that have no interval: the night's sleep by the AASM's definitions, and what the lab reported."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from sleepbounds.indices.parts import Part
from sleepbounds.study import LabFigure, SleepFigure, Stage, StudyType
from sleepbounds.study.vocabulary import MARKS, NUMBER_OF, SLEEP

_Figure = TypeVar("_Figure", SleepFigure, LabFigure)
_MINUTE_MS = 60_000
_SHARES = {
    SleepFigure.N1_SHARE: Stage.N1,
    SleepFigure.N2_SHARE: Stage.N2,
    SleepFigure.N3_SHARE: Stage.N3,
    SleepFigure.REM_SHARE: Stage.REM,
}
_HIGHEST = (SleepFigure.LONGEST_EVENT_SECONDS, LabFigure.CHEYNE_STOKES)
_LOWEST = (SleepFigure.LOWEST_SPO2, LabFigure.NADIR_SPO2)


class _Value(NamedTuple):
    value: float
    weight: float = 1
    """Its weight in the mean over several nights."""


def sleep_figures(parts: Sequence[Part]) -> dict[SleepFigure, float]:
    """Each figure is pooled over those nights that have it."""
    return _pooled(each for part in parts for each in (*_of_sleep(part), *_of_events(part)))


def lab_figures(parts: Sequence[Part]) -> dict[LabFigure, float]:
    """A figure of several nights needs them all, but one night is enough to show Cheyne-Stokes breathing."""
    pooled = _pooled(
        (of, _Value(value, 1 if of is LabFigure.TIME_UNDER_90 else part.clock_ms or 1))
        for part in parts
        for of, value in part.recording.lab_figures.items()
    )
    return {
        of: value
        for of, value in pooled.items()
        if all(of in part.recording.lab_figures for part in parts)
        or (of is LabFigure.CHEYNE_STOKES and value)
    }


def _pooled(figures: Iterable[tuple[_Figure, _Value]]) -> dict[_Figure, float]:
    nights = defaultdict(list)
    for of, value in figures:
        nights[of].append(value)
    return {of: float(_one_value(of, values)) for of, values in nights.items()}


def _one_value(of: SleepFigure | LabFigure, nights: list[_Value]) -> float:
    if of in _HIGHEST:
        return max(nights).value
    if of in _LOWEST or len(nights) == 1:
        return min(nights).value
    return sum(value * weight for value, weight in nights) / sum(weight for _, weight in nights)


def _in_bed(part: Part) -> tuple[int, int | None]:
    """From lights-off to lights-on, or else the recording. The start of PAP divides it."""
    recording = part.recording
    start_ms, end_ms = recording.lights_off_ms or 0, recording.lights_on_ms or recording.duration_ms
    if recording.pap_start_ms is None:
        return start_ms, end_ms
    return (recording.pap_start_ms, end_ms) if part.after_pap else (start_ms, recording.pap_start_ms)


def _of_sleep(part: Part) -> Iterator[tuple[SleepFigure, _Value]]:
    start_ms, end_ms = _in_bed(part)
    sleep_ms, in_bed_ms = part.clock_ms, (end_ms or 0) - start_ms
    if part.is_staged and sleep_ms and in_bed_ms > 0:
        yield SleepFigure.EFFICIENCY, _Value(min(sleep_ms / in_bed_ms, 1), in_bed_ms)
        yield from _of_stages(part, start_ms, start_ms + in_bed_ms)
    # On therapy, a sleep time with no stages may be the hours of use.
    elif part.study_type is StudyType.PSG and 0 < sleep_ms < in_bed_ms:
        yield SleepFigure.EFFICIENCY, _Value(sleep_ms / in_bed_ms, in_bed_ms)


def _of_stages(part: Part, start_ms: int, end_ms: int) -> Iterator[tuple[SleepFigure, _Value]]:
    assert part.clock is not None
    stages, onset_ms = part.scoring.stages, max(int(part.clock.start_ms[0]), start_ms)
    starts_ms = np.maximum(stages.start_ms, onset_ms)
    lengths_ms = np.maximum(np.minimum(stages.end_ms, end_ms) - starts_ms, 0)
    totals_ms = np.bincount(stages.mark, lengths_ms, len(MARKS)).tolist()
    ms = {stage: totals_ms[NUMBER_OF[stage]] for stage in Stage}
    sleep_ms = sum(ms[stage] for stage in SLEEP)
    yield SleepFigure.LATENCY_MINUTES, _Value((onset_ms - start_ms) / _MINUTE_MS)
    # Some senders list only the sleep. A gap may then be wake, or time that nobody scored.
    if ms[Stage.WAKE] or stages.has((Stage.WAKE,)) or sleep_ms == end_ms - onset_ms:
        yield SleepFigure.WAKE_AFTER_ONSET_MINUTES, _Value(ms[Stage.WAKE] / _MINUTE_MS)
    if ms[Stage.ASLEEP] or not sleep_ms:
        return
    if ms[Stage.REM]:
        first_ms = starts_ms[stages.among((Stage.REM,)) & (lengths_ms > 0)][0]
        yield SleepFigure.REM_LATENCY_MINUTES, _Value((first_ms - onset_ms) / _MINUTE_MS)
    for figure, stage in _SHARES.items():
        if stage is Stage.REM or not ms[Stage.NREM]:
            yield figure, _Value(ms[stage] / sleep_ms, sleep_ms)


def _of_events(part: Part) -> Iterator[tuple[SleepFigure, _Value]]:
    events, nadirs = part.scoring.events, part.recording.nadirs
    lengths_ms = (events.end_ms - events.start_ms)[part.counted_breathing]
    if longest_ms := lengths_ms.max(initial=0):
        yield SleepFigure.LONGEST_EVENT_SECONDS, _Value(longest_ms / 1000)
    if nadirs and (scored := nadirs.keys() & events.start_ms[part.in_sleep].tolist()):
        yield SleepFigure.LOWEST_SPO2, _Value(min(nadirs[ms] for ms in scored))
