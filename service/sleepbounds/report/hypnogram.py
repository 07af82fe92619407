"""One recording over time: its stages, and a lane for each kind of event."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import numpy as np
from markupsafe import Markup

from sleepbounds.report import svg
from sleepbounds.stats import MS_PER_HOUR
from sleepbounds.study import EventKind, Family, Position, Recording, Scoring, Stage, Timeline
from sleepbounds.study.vocabulary import KINDS_OF, MARKS

_LEFT, _RIGHT = 100, svg.FULL_WIDTH - 14
_STEP = 11
_LEVELS = {
    Stage.WAKE: "Wake",
    Stage.REM: "REM",
    Stage.ASLEEP: "Asleep",
    Stage.NREM: "NREM",
    Stage.N1: "N1",
    Stage.N2: "N2",
    Stage.N3: "N3",
}
_LANES = {
    "Obstructive apnea": (EventKind.OBSTRUCTIVE_APNEA,),
    "Central apnea": (EventKind.CENTRAL_APNEA,),
    "Mixed apnea": (EventKind.MIXED_APNEA,),
    "Apnea": (EventKind.APNEA,),
    "Hypopnea": (EventKind.HYPOPNEA, EventKind.OBSTRUCTIVE_HYPOPNEA),
    "Central hypopnea": (EventKind.CENTRAL_HYPOPNEA,),
    "RERA": KINDS_OF[Family.RERAS],
    "Desaturation": KINDS_OF[Family.DESATURATIONS],
    "Arousal": KINDS_OF[Family.AROUSALS],
    "Leg movement": KINDS_OF[Family.LEG_MOVEMENTS],
}


def hypnogram_figure(recording: Recording, scoring: Scoring) -> Markup | None:
    """None if the scoring has no timed stage or event."""
    stages, events = scoring.stages, scoring.events
    if not len(stages) and not len(events):
        return None
    end_ms = recording.duration_ms or max(stages.end_ms.max(initial=1), events.end_ms.max(initial=1))
    x = svg.Scale(0, end_ms, _LEFT, _RIGHT)
    top = 8 if recording.pap_start_ms is None else 20
    levels = [stage for stage in _LEVELS if stages.among((stage,)).any()]
    y = top + _STEP * len(levels) + (4 if levels else 0)
    parts = list(_stages(stages, levels, x, top))
    for name, path, width in _lanes(recording, scoring, x):
        parts += [_name(name, y), svg.box(_LEFT, y - 4.5, _RIGHT, y + 4.5, svg.BANDS[1])]
        parts.append(svg.element("g", svg.stroke(path, svg.ACCENT, width), transform=f"translate(0 {y})"))
        y += _STEP
    if recording.pap_start_ms is not None:
        at = x(recording.pap_start_ms)
        parts.append(svg.line((at, 2), (at, y - 4), svg.INK, 1.2, "4 3"))
        parts.append(svg.text(at - 5, 10, "PAP starts", "end", svg.INK, bold=True))
    parts += svg.x_axis(x, y - 4, time_labels(recording.start, end_ms))
    said = f"Stages and events over {end_ms / MS_PER_HOUR:.1f} hours of recording"
    return svg.figure(svg.FULL_WIDTH, y + 13, said, parts)


def _name(name: str, y: float) -> Markup:
    return svg.text(_LEFT - 6, y + 3, name, "end", size=9)


def _stages(stages: Timeline, levels: list[Stage], x: svg.Scale, top: float) -> Iterator[Markup]:
    """A step line, broken where no stage is known."""
    heights = {stage: top + _STEP * level for level, stage in enumerate(levels)}
    for stage, y in heights.items():
        yield _name(_LEVELS[stage], y)
        yield svg.line((_LEFT, y), (_RIGHT, y), svg.RULE, 0.5)
    steps, reached_ms = [], None
    for mark, start_ms, end_ms in zip(stages.mark, stages.start_ms, stages.end_ms, strict=True):
        if isinstance(staged := MARKS[mark], Stage) and staged in heights:
            move = "V" if start_ms == reached_ms else f"M{x(start_ms):.1f} "
            steps.append(f"{move}{heights[staged]}H{x(end_ms):.1f}")
            reached_ms = end_ms
    if steps:
        yield svg.stroke("".join(steps), svg.INK, 0.8)
    if Stage.REM in heights:
        yield svg.stroke(_runs(stages, Stage.REM, x, heights[Stage.REM]), svg.INK, 4)


def _lanes(recording: Recording, scoring: Scoring, x: svg.Scale) -> Iterator[tuple[str, str, float]]:
    """For each lane that has anything: its name, a path along y = 0, and the width of the stroke."""
    events = scoring.events
    inside = ~recording.outside(events)
    for name, kinds in _LANES.items():
        onsets_ms = events.start_ms[events.among(kinds) & inside]
        if len(onsets_ms):
            places = np.unique(np.interp(onsets_ms, (x.low, x.high), (x.start, x.end)).round(1))
            yield name, "".join(f"M{at} -4.5v9" for at in places), 0.7
    if supine := _runs(scoring.positions, Position.SUPINE, x, 0):
        yield "Supine", supine, 4


def _runs(timeline: Timeline, mark: Stage | Position, x: svg.Scale, y: float) -> str:
    rows = timeline.among((mark,))
    spans = zip(timeline.start_ms[rows], timeline.end_ms[rows], strict=True)
    return "".join(f"M{x(start_ms):.1f} {y}H{x(end_ms):.1f}" for start_ms, end_ms in spans)


def time_labels(start: datetime | None, end_ms: float) -> dict[float, str]:
    """Round clock times, or hours from the start where that is not known."""
    step_ms = next((m * 60_000 for m in (5, 15, 30, 60) if end_ms / (m * 60_000) <= 12), 2 * MS_PER_HOUR)
    if start is None:
        return {ms: f"{ms / MS_PER_HOUR:.3g} h" for ms in range(0, int(end_ms) + 1, step_ms)}
    first_ms = -(start.minute * 60 + start.second) * 1000 % min(step_ms, MS_PER_HOUR)
    return {
        ms: f"{start + timedelta(milliseconds=ms):%H:%M}" for ms in range(first_ms, int(end_ms) + 1, step_ms)
    }
