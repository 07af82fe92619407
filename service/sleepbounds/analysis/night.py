"""The night beyond its indices: its sleep, and whether the apnea is positional, REM-related or central."""

from collections.abc import Iterator, Sequence

from sleepbounds.analysis.measurement import Measurement, kind_of
from sleepbounds.indices import Part
from sleepbounds.result.night import FACTOR, SIDES, Dependence, Outcome, Pattern, Sleep, TimedFrom
from sleepbounds.result.values import CentralShare
from sleepbounds.stats import Constants, central_probability, rate_ratio
from sleepbounds.stats.clustered import TrueRate, scale_for
from sleepbounds.study import Index, LabFigure, Share, SleepFigure

# If either side has less sleep than this, an inconclusive ratio is reported as too little time.
_ENOUGH_MINUTES = 30


def sleep_of(measurement: Measurement) -> Sleep | None:
    figures, parts = measurement.sleep, measurement.parts
    if not figures:
        return None
    timed_from = None
    if SleepFigure.EFFICIENCY in figures:
        timed_from = TimedFrom.LIGHTS_OFF
        if any(part.after_pap for part in parts):
            timed_from = TimedFrom.PAP_START
        elif any(part.recording.lights_off_ms is None for part in parts):
            timed_from = TimedFrom.RECORDING_START
    return Sleep(timed_from=timed_from, notes=tuple(_notes(parts, timed_from))).having(figures)


def _notes(parts: Sequence[Part], timed_from: TimedFrom | None) -> Iterator[str]:
    if timed_from is TimedFrom.RECORDING_START:
        yield "With no lights-off time, the recording's start is used."
    if any(part.recording.pap_start_ms is not None and not part.after_pap for part in parts):
        yield "These are of the time before PAP."
    if len(parts) > 1:
        means = "; times in minutes are means" if timed_from else ""
        yield f"These are of {len(parts)} nights together{means}."


def reported_of(measurement: Measurement) -> dict[LabFigure, float | bool]:
    figures = measurement.lab_figures.items()
    return {of: bool(value) if of is LabFigure.CHEYNE_STOKES else value for of, value in figures}


def dependence(
    pattern: Pattern, measurement: Measurement, confidence: float, constants: Constants
) -> Dependence | None:
    """None on a normal night, and where the positions or the stages are not known."""
    indices, too_short, sides = measurement.indices, measurement.pool.too_short, SIDES[pattern]
    main = indices.get(Index.AHI)
    if not main or main.measured_severity == "normal" or any(s not in (*indices, *too_short) for s in sides):
        return None
    minutes, other_minutes = (
        too_short[side] / 60_000 if side in too_short else 60 * indices[side].estimate.hours for side in sides
    )
    if not too_short.keys().isdisjoint(sides):
        return Dependence(Outcome.TOO_LITTLE_TIME, minutes, other_minutes)
    own, other = (TrueRate.of(indices[s].sample, scale_for(constants.of(kind_of(s)))) for s in sides)
    ratio = rate_ratio(other, own, confidence)
    if ratio.lower >= FACTOR:
        outcome = Outcome.PRESENT
    elif ratio.upper < FACTOR:
        outcome = Outcome.ABSENT
    else:
        is_brief = min(minutes, other_minutes) < _ENOUGH_MINUTES
        outcome = Outcome.TOO_LITTLE_TIME if is_brief else Outcome.INCONCLUSIVE
    return Dependence(outcome, minutes, other_minutes, ratio.value, ratio.lower, ratio.upper)


def central_share(measurement: Measurement) -> CentralShare | None:
    """None where there were no events, or where untyped ones could change the share."""
    tally = measurement.pool.shares.get(Share.CENTRAL)
    if tally is None or tally.doubt or not tally.least.whole:
        return None
    share = measurement.measured(Share.CENTRAL)
    central, other = measurement.measured(Index.CAHI), measurement.measured(Index.OAHI)
    assert share and central and central.least.retest and other and other.least.retest
    probability = central_probability(central.least.retest, other.least.retest)
    return CentralShare(share.least.value, *share.least.interval, probability)
