"""The bootstrap of the gaps between events (Thomas et al. 2020, section 2.2).

`exact_bootstrap` uses no random numbers. `resampler` draws as the paper does; no stored verdict rests on it.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from sleepbounds.errors import UnsoundError
from sleepbounds.stats.renewal import survival
from sleepbounds.stats.values import Night, Retest, Sample, totals

MIN_TIMED_EVENTS = 10

MAX_RESAMPLES = 100_000
DRAWS_AT_ONCE = 1 << 20


Bootstrapper = Callable[[Sample], Retest | None]


def exact_bootstrap(sample: Sample) -> Retest | None:
    """Returns None if a night has only a count, or if there are too few events to resample."""
    gaps = pooled_gaps(sample)
    if gaps is None:
        return None
    above = survival(gaps)
    cdf = np.empty(len(above) + 1)
    # Numerical error must not make the CDF decrease, or take it outside 0 to 1.
    above[0] = 1.0
    np.subtract(1.0, np.maximum(np.minimum.accumulate(above), 0.0), cdf[:-1])
    cdf[-1] = 1.0
    return Retest(cdf, totals(sample)[1])


def no_bootstrap(sample: Sample) -> None:
    return None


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
        # The time of a night without events goes to the longest gap, so the nights' order does not matter.
        pooled[pooled.argmax()] += quiet_ms
    return pooled


def _gaps_of(night: Night, onsets_ms: NDArray[np.int64]) -> NDArray[np.int64]:
    """The gaps between successive events, and one that wraps round from the last event to the first."""
    if len(onsets_ms) != night.events:
        raise UnsoundError(f"there are {len(onsets_ms)} onsets for {night.events} events", "onsets")
    gaps = np.empty(len(onsets_ms), np.int64)
    np.subtract(onsets_ms[1:], onsets_ms[:-1], gaps[:-1])
    gaps[-1] = round(night.clock_ms) - onsets_ms.item(-1) + onsets_ms.item(0)
    if gaps.item(gaps.argmin()) < 0:
        raise UnsoundError("must be in order, and lie within the time of their night", "onsets")
    return gaps


def resampler(resamples: int, seed: int) -> Bootstrapper:
    """A bootstrap that draws `resamples` nights at random. The same seed gives the same draws."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise UnsoundError(f"must be from 1 to {MAX_RESAMPLES:,}, not {resamples:,}", "resamples")
    if seed < 0:
        raise UnsoundError(f"must be 0 or more, not {seed}", "seed")
    return partial(_resample, resamples, seed)


def _resample(resamples: int, seed: int, sample: Sample) -> Retest | None:
    gaps = pooled_gaps(sample)
    if gaps is None:
        return None
    random, batch = np.random.default_rng(seed), DRAWS_AT_ONCE // len(gaps)
    counts = [_draw_nights(gaps, min(batch, resamples - n), random) for n in range(0, resamples, batch)]
    return Retest(np.bincount(np.concatenate(counts)).cumsum() / resamples, totals(sample)[1])


def _draw_nights(gaps: NDArray[np.int64], nights: int, random: "np.random.Generator") -> NDArray[np.int64]:
    """For each night, how many gaps it takes until their sum first reaches the whole time."""
    counts = np.ones(nights, np.int64)
    remaining = np.full(nights, gaps.sum())
    while len(unfinished := (remaining > 0).nonzero()[0]):
        sums = random.choice(gaps, (len(unfinished), len(gaps))).cumsum(axis=1)
        counts[unfinished] += (sums < remaining[unfinished, None]).sum(axis=1)
        remaining[unfinished] -= sums[:, -1]
    return counts
