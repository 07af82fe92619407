"""Numerics: intervals and probabilities for a rate of events. Nothing here knows what a sleep study is."""

from sleepbounds.stats.checks import check_confidence
from sleepbounds.stats.constants import SHIPPED, Constants
from sleepbounds.stats.estimates import estimate, estimate_all, supports_approximation
from sleepbounds.stats.values import MS_PER_HOUR, Estimate, Interval, Method, Night, Sample, Sides

__all__ = [
    "MS_PER_HOUR",
    "SHIPPED",
    "Constants",
    "Estimate",
    "Interval",
    "Method",
    "Night",
    "Sample",
    "Sides",
    "check_confidence",
    "estimate",
    "estimate_all",
    "supports_approximation",
]
