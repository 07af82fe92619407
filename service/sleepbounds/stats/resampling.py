"""The paper's bootstrap done literally, with random draws. No stored verdict rests on it."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from sleepbounds.errors import UnsoundError
from sleepbounds.stats.bootstrap import Bootstrap, Bootstrapper, pooled_gaps
from sleepbounds.stats.values import Sample, totals

MAX_RESAMPLES = 100_000
DRAWS_AT_ONCE = 1 << 20


def resampler(resamples: int, seed: int) -> Bootstrapper:
    """A bootstrap of so many resampled nights. The same seed gives the same draws."""
    if not 1 <= resamples <= MAX_RESAMPLES:
        raise UnsoundError(f"must be from 1 to {MAX_RESAMPLES:,}, not {resamples:,}", "resamples")
    if seed < 0:
        raise UnsoundError(f"must be 0 or more, not {seed}", "seed")
    return partial(_resample, resamples, seed)


def _resample(resamples: int, seed: int, sample: Sample) -> Bootstrap | None:
    gaps = pooled_gaps(sample)
    if gaps is None:
        return None
    random, batch = np.random.default_rng(seed), DRAWS_AT_ONCE // len(gaps)
    counts = [_draw_nights(gaps, min(batch, resamples - n), random) for n in range(0, resamples, batch)]
    return Bootstrap(np.bincount(np.concatenate(counts)).cumsum() / resamples, totals(sample)[1])


def _draw_nights(gaps: NDArray[np.int64], nights: int, random: "np.random.Generator") -> NDArray[np.int64]:
    """For each night, how many gaps it takes until their sum first reaches the whole time."""
    counts = np.ones(nights, np.int64)
    remaining = np.full(nights, gaps.sum())
    while len(unfinished := (remaining > 0).nonzero()[0]):
        sums = random.choice(gaps, (len(unfinished), len(gaps))).cumsum(axis=1)
        counts[unfinished] += (sums < remaining[unfinished, None]).sum(axis=1)
        remaining[unfinished] -= sums[:, -1]
    return counts
