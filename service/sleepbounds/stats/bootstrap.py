"""The paper's bootstrap of the gaps between events (section 2.2), computed without random numbers."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sleepbounds.errors import UnsoundError
from sleepbounds.stats.renewal import survival
from sleepbounds.stats.values import Interval, Night, Sample, per_hour, totals

MIN_TIMED_EVENTS = 10
# A probability that should equal the tail exactly must not fall short of it by rounding.
ROUNDING = 1e-9


class Bootstrap(Struct, frozen=True, eq=False):
    """The distribution of the count N* on a resampled night."""

    cdf: NDArray[np.float64]
    """P(N* <= n) for n from 0 to where it is 1."""
    clock_ms: float

    def interval(self, confidence: float) -> Interval:
        tail = (1 - confidence) / 2
        lower, upper = self.cdf.searchsorted((tail - ROUNDING, 1 - tail - ROUNDING)).tolist()
        return Interval(per_hour(lower, self.clock_ms), per_hour(upper, self.clock_ms))

    def at_least(self, count: int) -> float:
        if count <= 0:
            return 1.0
        return 1 - self.cdf.item(count - 1) if count <= len(self.cdf) else 0.0


Bootstrapper = Callable[[Sample], Bootstrap | None]


def exact_bootstrap(sample: Sample) -> Bootstrap | None:
    """None with counts only, or with too few events to resample."""
    gaps = pooled_gaps(sample)
    if gaps is None:
        return None
    above = survival(gaps)
    cdf = np.empty(len(above) + 1)
    # What is left of the numerical error must not make it fall, or leave 0 to 1.
    above[0] = 1.0
    np.subtract(1.0, np.maximum(np.minimum.accumulate(above), 0.0), cdf[:-1])
    cdf[-1] = 1.0
    return Bootstrap(cdf, totals(sample)[1])


def pooled_gaps(sample: Sample) -> NDArray[np.int64] | None:
    """Each night's own gaps in milliseconds, adding up to the whole time. None if too few are timed."""
    gaps, quiet_ms = [], 0
    for night in sample:
        if not night.events:
            quiet_ms += round(night.clock_ms)
        elif night.onsets_ms is None:
            return None
        else:
            gaps.append(_gaps_of(night, night.onsets_ms))
    if sum(map(len, gaps)) < MIN_TIMED_EVENTS:
        return None
    pooled = np.concatenate(gaps) if len(gaps) > 1 else gaps[0]
    if quiet_ms:
        # A night without events has no gap of its own. Joining the longest keeps the nights' order out of it.
        pooled[pooled.argmax()] += quiet_ms
    return pooled


def _gaps_of(night: Night, onsets_ms: NDArray[np.int64]) -> NDArray[np.int64]:
    """Between successive events, and from the last round to the first."""
    if len(onsets_ms) != night.events:
        raise UnsoundError(f"there are {len(onsets_ms)} onsets for {night.events} events", "onsets")
    gaps = np.empty(len(onsets_ms), np.int64)
    np.subtract(onsets_ms[1:], onsets_ms[:-1], gaps[:-1])
    gaps[-1] = round(night.clock_ms) - onsets_ms.item(-1) + onsets_ms.item(0)
    if gaps.item(gaps.argmin()) < 0:
        raise UnsoundError("must be in order, and lie within the time of their night", "onsets")
    return gaps
