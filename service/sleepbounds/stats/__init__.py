"""Numerics: intervals and probabilities for a rate of events. Nothing here knows what a sleep study is."""

from sleepbounds.stats.values import MS_PER_HOUR, Estimate, Interval, Method, Night, Sample, Sides

__all__ = ["MS_PER_HOUR", "Estimate", "Interval", "Method", "Night", "Sample", "Sides"]
