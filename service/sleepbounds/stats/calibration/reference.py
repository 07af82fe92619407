"""A yardstick for `clustered`: a cautious interval with no fitted constant."""

import numpy as np
from scipy.special import ndtri, stdtrit

from sleepbounds.stats.clustered import window_counts
from sleepbounds.stats.poisson import poisson_interval
from sleepbounds.stats.values import MS_PER_HOUR, Interval, Night

WINDOWS = 6
STEPS_PER_WINDOW = 16
# Overlapping windows are worth one and a half times the degrees of freedom of separate ones.
DEGREES_OF_FREEDOM = 1.5 * (WINDOWS - 1)


def reference_interval(night: Night, confidence: float) -> Interval:
    """Garwood's interval with the count and the time divided by the night's largest dispersion."""
    dispersion = 1.0
    if night.onsets_ms is not None and night.events:
        gaps = np.diff(night.onsets_ms, append=night.onsets_ms[0] + night.clock_ms)
        steps = window_counts(night.onsets_ms, night.clock_ms, WINDOWS * STEPS_PER_WINDOW)
        round_the_clock = np.concatenate([steps, steps[: STEPS_PER_WINDOW - 1]])
        counts = np.convolve(round_the_clock, np.ones(STEPS_PER_WINDOW), "valid")
        quantile = (1 + confidence) / 2
        caution = (stdtrit(DEGREES_OF_FREEDOM, quantile) / ndtri(quantile)) ** 2
        of_windows = counts.var() / counts.mean() * WINDOWS / (WINDOWS - 1) * caution
        dispersion = max(dispersion, float(gaps.var() / gaps.mean() ** 2), float(of_windows))
    return poisson_interval(night.events / dispersion, night.clock_ms / MS_PER_HOUR / dispersion, confidence)
