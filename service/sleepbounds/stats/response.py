"""The ratio of two independent true rates, such as after and before treatment, by the `clustered` model."""

import math
from functools import cache

import numpy as np
from msgspec import Struct
from scipy.special import ndtri

from sleepbounds.stats.checks import check_confidence
from sleepbounds.stats.clustered import TrueRate
from sleepbounds.stats.search import root

HALVED = 0.5

_SMALLEST, _LARGEST = 1e-6, 1e6
# Equally likely values of a standard normal variable, over which a probability is averaged.
_STEPS = ndtri((np.arange(1000) + 0.5) / 1000)


class RateRatio(Struct, frozen=True):
    """The rate after, divided by the rate before."""

    value: float | None
    """None where there were no events before."""
    lower: float
    upper: float
    """Infinite where the rate before cannot be told from 0."""
    p_halved: float | None
    """The probability that the true rate fell by half or more. None where neither side had an event."""


def rate_ratio(before: TrueRate, after: TrueRate, confidence: float = 0.95) -> RateRatio:
    check_confidence(confidence)
    tail, rates_before = (1 - confidence) / 2, before.quantile(_STEPS)

    # A true rate of 0 before treatment cannot have fallen.
    rates_before = rates_before[rates_before > 0]

    @cache  # the searches for both bounds start from one guess
    def chance_under(ratio: float) -> float:
        return float(after.chance_under(ratio * rates_before).sum()) / len(_STEPS)

    least, most = chance_under(_SMALLEST), chance_under(_LARGEST)
    guess = (after.events + 0.5) / after.hours / ((before.events + 0.5) / before.hours)

    def bound(chance: float) -> float:
        if least >= chance:
            return 0.0
        if most < chance:
            return math.inf
        # As a normal quantile, the chance is nearly a straight line in the logarithm of the ratio.
        z = float(ndtri(chance))
        return root(lambda ratio: float(ndtri(chance_under(ratio))) - z, guess, _SMALLEST, _LARGEST)

    p_halved = chance_under(HALVED) if before.events or after.events else None
    if not before.events:
        return RateRatio(None, bound(tail) if after.events else 0.0, math.inf, p_halved)
    value = after.events / after.hours / (before.events / before.hours)
    return RateRatio(value, min(bound(tail), value), max(bound(1 - tail), value), p_halved)
