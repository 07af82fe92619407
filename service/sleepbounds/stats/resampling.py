"""The paper's bootstrap done literally, with random draws. It is a cross-check: no verdict rests on it."""

import numpy as np
from numpy.typing import NDArray

from sleepbounds.errors import UnsoundError
from sleepbounds.stats.bootstrap import MIN_TIMED_EVENTS, Bootstrap, pooled_gaps
from sleepbounds.stats.checks import check_confidence, check_sample
from sleepbounds.stats.values import Interval, Sample, per_hour, totals

MAX_RESAMPLES = 100_000
DRAWS_AT_ONCE = 1 << 20


def resampled_interval(sample: Sample, confidence: float, resamples: int, seed: int) -> Interval:
    """The percentiles of so many resampled nights. The same seed gives the same interval."""
    check_confidence(confidence)
    check_sample(sample)
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise UnsoundError(f"must be from 1 to {MAX_RESAMPLES:,}, not {resamples:,}", "resamples")
    if seed < 0:
        raise UnsoundError(f"must be 0 or more, not {seed}", "seed")
    gaps = pooled_gaps(sample)
    if gaps is None:
        raise UnsoundError(f"resampling needs the times of at least {MIN_TIMED_EVENTS} events")
    random = np.random.default_rng(seed)
    batch = DRAWS_AT_ONCE // len(gaps)
    counts = [_draw_nights(gaps, min(batch, resamples - done), random) for done in range(0, resamples, batch)]
    events, clock_ms = totals(sample)
    cdf = np.bincount(np.concatenate(counts)).cumsum() / resamples
    lower, upper = Bootstrap(cdf, clock_ms).interval(confidence)
    value = per_hour(events, clock_ms)
    return Interval(min(lower, value), max(upper, value))


def _draw_nights(gaps: NDArray[np.int64], nights: int, random: "np.random.Generator") -> NDArray[np.int64]:
    """For each night, how many gaps it takes until their sum first reaches the whole time."""
    counts = np.ones(nights, np.int64)
    remaining = np.full(nights, gaps.sum())
    while len(unfinished := (remaining > 0).nonzero()[0]):
        sums = random.choice(gaps, (len(unfinished), len(gaps))).cumsum(axis=1)
        counts[unfinished] += (sums < remaining[unfinished, None]).sum(axis=1)
        remaining[unfinished] -= sums[:, -1]
    return counts
