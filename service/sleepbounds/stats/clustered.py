"""The default method: one model of a count whose events come in bursts. docs/calibration.md has the evidence.

At a true rate m, the count in T hours has the variance φ(m) m T, where the dispersion φ is 1 for a Poisson
process. The model works on the scale g(m) = ∫ dm / √(φ(m) m), on which a measured rate has the variance 1 / T
whatever the true rate is. On that scale the measured rate is taken as normal. Since g only rises, one more
event never lowers a bound or a probability.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from sleepbounds.stats.constants import Clustering
from sleepbounds.stats.poisson import poisson_interval
from sleepbounds.stats.values import MS_PER_HOUR, Floats, Interval, Retest, Sample, totals

ANSCOMBE = 3 / 8
"""Added to a count, it makes the variance on the scale nearly constant for small counts too."""
HALF_EXCESS_RATE = 0.25
"""At this rate an hour the excess dispersion is halved, since very rare events cannot come in bursts."""

# Square roots of rates. Beyond 625 an hour the dispersion is 1, so one more point carries the scale on.
_ROOT_STEP = 0.02
_ROOTS = np.append(np.arange(1251) * _ROOT_STEP, 1e6)
_FAR_TAIL = 6


class Scale:
    """The function g, as a table."""

    def __init__(self, clustering: Clustering, factor: float = 1) -> None:
        rates = _ROOTS**2
        share = rates / (rates + HALF_EXCESS_RATE) * np.exp(-((rates / clustering.fade_rate) ** 2))
        slopes = 2 / np.sqrt(1 + factor * clustering.excess * share)
        self._values = np.append(0, np.cumsum((slopes[1:] + slopes[:-1]) / 2 * np.diff(_ROOTS)))
        self._points: list[tuple[float, float]] = np.column_stack((_ROOTS, self._values)).tolist()

    def of_rate(self, rate: ArrayLike) -> Floats:
        value: Floats = np.interp(np.sqrt(rate), _ROOTS, self._values)
        return value

    def of_count(self, events: Floats | float, hours: Floats | float) -> Floats:
        return self.of_rate((events + ANSCOMBE) / hours)

    def of_one_count(self, events: float, hours: float) -> float:
        """As `of_count`, which for a single number spends most of its time entering NumPy."""
        root = math.sqrt((events + ANSCOMBE) / hours)
        step = min(int(root / _ROOT_STEP), len(self._points) - 2)
        (start, low), (end, high) = self._points[step : step + 2]
        return low + (high - low) * (root - start) / (end - start)

    def rate_at(self, value: Floats | float) -> Floats:
        """The inverse of g. Below the scale's start the rate is 0."""
        roots: Floats = np.interp(value, self._values, _ROOTS)
        return roots**2


scale_for = lru_cache(maxsize=64)(Scale)


class TrueRate(NamedTuple):
    """What a count says of the rate behind it: a normal distribution on the scale."""

    scale: Scale
    events: float
    hours: float
    centre: float
    spread: float = 1
    """How many times further apart pooled nights are than the model expects, and at least 1."""

    @classmethod
    def of_count(cls, events: float, hours: float, scale: Scale, spread: float = 1) -> "TrueRate":
        return cls(scale, events, hours, scale.of_one_count(events, hours), spread)

    @classmethod
    def of(cls, sample: Sample, scale: Scale) -> "TrueRate":
        events, clock_ms = totals(sample)
        return cls.of_count(events, clock_ms / MS_PER_HOUR, scale, _spread_between(sample, scale))

    @property
    def error(self) -> float:
        return self.spread / math.sqrt(self.hours)

    def quantile(self, z: Floats | float) -> Floats:
        """The rate that is `z` standard errors above the centre."""
        return self.scale.rate_at(self.centre + z * self.error)

    def chance_under(self, rate: Floats) -> Floats:
        chance: Floats = ndtr((self.scale.of_rate(rate) - self.centre) / self.error)
        return chance

    def interval(self, confidence: float) -> Interval:
        """The interval of the true rate, which always contains the Poisson interval."""
        z, poisson = z_of(confidence), poisson_interval(self.events, self.hours, confidence)
        # However events cluster, a count this large is too unlikely below this rate (Markov's inequality).
        least = (1 - confidence) / 2 * self.events / self.hours
        lower, upper = self.scale.rate_at(np.array((-z, z)) * self.error + self.centre).tolist()
        return Interval(min(max(lower, least), poisson.lower), max(upper, poisson.upper))


def clustered_retest(sample: Sample, scale: Scale) -> Retest:
    """The count of one more night, as long as the sample's nights are on average."""
    true, nights = TrueRate.of(sample, scale), sum(1 for night in sample if night.clock_ms)
    hours = true.hours / nights
    error = true.error * math.sqrt(1 + nights)
    most = math.ceil(float(scale.rate_at(true.centre + _FAR_TAIL * error)) * hours)
    cdf = ndtr((scale.of_count(np.arange(0.5, most + 1), hours) - true.centre) / error)
    cdf[-1] = 1
    return Retest(cdf, totals(sample)[1] / nights)


@lru_cache(maxsize=16)
def z_of(confidence: float) -> float:
    return float(ndtri((1 + confidence) / 2))


def _spread_between(sample: Sample, scale: Scale) -> float:
    if len(sample) < 2:
        return 1.0
    events, clock_ms = np.array([(night.events, night.clock_ms) for night in sample if night.clock_ms]).T
    hours = clock_ms / MS_PER_HOUR
    values = scale.of_count(events, hours)
    chi_squared = float(hours @ (values - np.average(values, weights=hours)) ** 2)
    return math.sqrt(max(chi_squared / max(len(hours) - 1, 1), 1))
