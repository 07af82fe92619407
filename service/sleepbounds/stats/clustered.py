"""An interval that allows for events that come in bursts."""

from scipy.special import gammaincinv

from sleepbounds.stats.constants import Constants
from sleepbounds.stats.values import MS_PER_HOUR, Interval, Sample


def clustered_interval(sample: Sample, confidence: float, constants: Constants) -> Interval:
    """A quasi-Poisson interval whose dispersion falls with the rate."""
    events = sum(night.events for night in sample)
    hours = sum(night.clock_ms for night in sample) / MS_PER_HOUR
    dispersion = max(1.0, 1.5 * constants.dispersion * (max(events / hours, 20) / 20) ** -0.3)
    tail = (1 - confidence) / 2
    lower = gammaincinv(events / dispersion, tail) if events else 0.0
    upper = gammaincinv(events / dispersion + 1, 1 - tail)
    return Interval(float(lower) * dispersion / hours, float(upper) * dispersion / hours)
