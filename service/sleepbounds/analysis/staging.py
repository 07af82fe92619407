"""How far another scorer's staging alone could move the AHI."""

from typing import NamedTuple

import numpy as np

from sleepbounds.analysis.measurement import Measurement
from sleepbounds.analysis.robustness import Supposition
from sleepbounds.indices import Part
from sleepbounds.result.values import Staging, StagingSource
from sleepbounds.scorers import StagingModel, StagingSpread, staging_spread
from sleepbounds.scorers.doubt import Doubt, doubt_of, spread_with
from sleepbounds.scorers.epochs import runs_at
from sleepbounds.stats import Interval
from sleepbounds.study import Index, Stage, Timeline
from sleepbounds.study.vocabulary import BREATHING

_COARSE = (Stage.ASLEEP, Stage.NREM)


class _Move(NamedTuple):
    """What is gained when the doubtful epochs all go one way. A loss is negative."""

    events: float = 0
    hours: float = 0


def staging_of(measurement: Measurement, model: StagingModel) -> tuple[Staging, list[Supposition]] | None:
    """The spread, and how every rate would move at its two ends. None without a full hypnogram.

    The bounds on the sleep time hold the events fixed. A hypnodensity also says which epochs are in doubt,
    so the range then takes in the AHI when those move with their events. Several nights' errors add up.
    """
    ahi, hours = measurement.indices.get(Index.AHI), measurement.hours
    parts = [part for part in measurement.parts if part.has_breathing]
    if ahi is None or not all(map(_has_full_hypnogram, parts)):
        return None
    spreads, moves = zip(*(_restaged(part, model) for part in parts), strict=True)
    sleep, rem = (Interval(*map(sum, zip(*each, strict=True))) for each in zip(*spreads, strict=True))
    # With no sleep left there would be no AHI at all; a tenth of it is as far as the range goes.
    factors = [hours / sleep.upper, hours / max(sleep.lower, hours / 10)]
    densities = [part.recording.hypnodensity for part in parts if part.recording.hypnodensity]
    value, with_events = ahi.estimate.value, []
    if densities:
        totals = np.sum(moves, axis=0).tolist()
        with_events = [max(value * hours + n, 0) / max(hours + h, hours / 10) for n, h in totals]
    rates = [*(value * factor for factor in factors), *with_events]
    suppositions = [
        *map(Supposition, factors),
        *(Supposition(r / value) if value else Supposition(events=round(r * hours)) for r in with_events),
    ]
    source = StagingSource.HYPNODENSITY if densities else StagingSource.HYPNOGRAM
    stood_in = any(each.stands_in for each in densities)
    moved = Interval(min(rates), max(rates))
    return Staging(model.version, sleep, rem, moved, False, source, stood_in), suppositions


def _has_full_hypnogram(part: Part) -> bool:
    return part.is_staged and bool(part.recording.hypnodensity or not part.scoring.stages.has(_COARSE))


def _restaged(part: Part, model: StagingModel) -> tuple[StagingSpread, tuple[_Move, _Move]]:
    if part.recording.hypnodensity is None:
        return staging_spread(model, _before_pap(part)), (_Move(), _Move())
    doubt = doubt_of(_before_pap(part), part.recording.hypnodensity)
    return spread_with(model.margins, doubt), _moves(part, doubt)


def _moves(part: Part, doubt: Doubt) -> tuple[_Move, _Move]:
    """An event counts if it touches sleep. So it is lost only with both its ends, and gained with either."""
    events, (less, more, *_) = part.scoring.events, doubt.moves
    countable = events.among(BREATHING) & part.on_this_side
    if part.unconfirmed is not None:
        countable &= ~part.unconfirmed
    ends = runs_at(doubt.stages, np.array([events.start_ms, np.maximum(events.end_ms - 1, events.start_ms)]))
    # The appended value is for an end that lies outside the staged time.
    awake = np.append(np.where(doubt.stages.among((Stage.WAKE,)), 1, less), 1)[ends].min(axis=0)
    asleep = np.append(more, 0)[ends].max(axis=0)
    lost, gained = awake[countable & part.in_sleep].sum(), asleep[countable & ~part.in_sleep].sum()
    return _Move(-lost, -doubt.hours[0]), _Move(gained, doubt.hours[1])


def _before_pap(part: Part) -> Timeline:
    stages, pap_ms = part.scoring.stages, part.recording.pap_start_ms
    if pap_ms is None:
        return stages
    kept = stages.start_ms < pap_ms
    return Timeline(stages.mark[kept], stages.start_ms[kept], np.minimum(stages.end_ms[kept], pap_ms))
