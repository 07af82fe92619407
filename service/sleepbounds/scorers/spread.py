"""How much sleep and REM sleep another scorer would find, judged from a few totals of one hypnogram.

Scorers disagree in runs, not epoch by epoch, so the bounds are quantile regressions on whole nights.
"""

from typing import NamedTuple

import numpy as np

from sleepbounds.scorers.epochs import CODE_OF_MARK, N1, NO_VOTE, REM, SOME_NREM, SOME_SLEEP, WAKE
from sleepbounds.scorers.model import Margin, Margins, StagingModel
from sleepbounds.stats import MS_PER_HOUR, Interval
from sleepbounds.study import Timeline

# Each stretch of wake is capped, because no other scorer would call hours out of bed sleep.
INNER_WAKE_MS = 2 * MS_PER_HOUR
OUTER_WAKE_MS = MS_PER_HOUR
# Disagreement between scorers stops growing once a night has this much N1.
MOST_N1_MS = 1.5 * MS_PER_HOUR
# Where a sender does not tell the stages apart, this much of that sleep is taken to be N1.
VAGUE_N1_SHARE = 0.1


class StagingSpread(NamedTuple):
    """95% intervals for what another scorer would find in the time that this one staged."""

    sleep_hours: Interval
    rem_hours: Interval


class Totals(NamedTuple):
    """Hours of one hypnogram. A `Margin` has factors for `sleep`, `n1`, `rem` and `wake`."""

    staged: float
    sleep: float
    n1: float
    """At most 1.5 h."""
    rem: float
    wake: float
    """At most 2 h of each awakening, and 1 h each before the first sleep and after the last."""
    maybe_rem: float
    """Sleep of no stated stage."""


def staging_spread(model: StagingModel, stages: Timeline) -> StagingSpread:
    return spread_of(model.margins, totals_of(stages))


def totals_of(stages: Timeline) -> Totals:
    """Unscored time and holes are passed over: they neither count nor end a stretch of sleep or wake."""
    codes = CODE_OF_MARK[stages.mark]
    staged = codes != NO_VOTE
    codes, lengths_ms = codes[staged], (stages.end_ms - stages.start_ms)[staged]
    if not len(codes):
        return Totals(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    stage_ms = np.bincount(codes, lengths_ms, SOME_SLEEP + 1).tolist()
    n1_ms = stage_ms[N1] + VAGUE_N1_SHARE * (stage_ms[SOME_NREM] + stage_ms[SOME_SLEEP])

    # Stretches are numbered so that wake has the even numbers and sleep the odd ones.
    asleep = codes != WAKE
    changes = asleep.copy()
    changes[1:] ^= asleep[:-1]
    stretch_ms = np.bincount(changes.cumsum(), lengths_ms)
    wake_ms = np.minimum(stretch_ms[::2], INNER_WAKE_MS)
    wake_ms[0] = min(wake_ms[0], OUTER_WAKE_MS)
    if not asleep[-1]:
        wake_ms[-1] = min(wake_ms[-1], OUTER_WAKE_MS)
    return Totals(
        staged=sum(stage_ms) / MS_PER_HOUR,
        sleep=sum(stage_ms[N1:]) / MS_PER_HOUR,
        n1=min(n1_ms, MOST_N1_MS) / MS_PER_HOUR,
        rem=stage_ms[REM] / MS_PER_HOUR,
        wake=float(wake_ms.sum()) / MS_PER_HOUR,
        maybe_rem=stage_ms[SOME_SLEEP] / MS_PER_HOUR,
    )


def spread_of(margins: Margins, totals: Totals) -> StagingSpread:
    return spread_within(totals, *margin_hours(margins, totals))


def margin_hours(margins: Margins, totals: Totals) -> list[float]:
    """In the order that `spread_within` takes."""
    four = (margins.less_sleep, margins.more_sleep, margins.less_rem, margins.more_rem)
    return [_hours(margin, totals) for margin in four]


def spread_within(
    totals: Totals, less_sleep: float, more_sleep: float, less_rem: float, more_rem: float
) -> StagingSpread:
    sleep = Interval(max(totals.sleep - less_sleep, 0.0), min(totals.sleep + more_sleep, totals.staged))
    most_rem = min(totals.rem + more_rem + totals.maybe_rem, sleep.upper)
    return StagingSpread(sleep, Interval(min(max(totals.rem - less_rem, 0.0), sleep.lower), most_rem))


def _hours(margin: Margin, totals: Totals) -> float:
    return (
        margin.sleep * totals.sleep
        + margin.n1 * totals.n1
        + margin.rem * totals.rem
        + margin.wake * totals.wake
    )
