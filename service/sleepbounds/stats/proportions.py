"""The interval for a share of a whole."""

from functools import lru_cache

from scipy.special import betaincinv

from sleepbounds.errors import UnsoundError
from sleepbounds.stats.checks import check_confidence
from sleepbounds.stats.values import Interval


@lru_cache(maxsize=2048)
def proportion_interval(count: int, total: int, confidence: float = 0.95) -> Interval:
    """The exact binomial interval of Clopper and Pearson (1934), from 0 to 1. With no total it is 0 to 1."""
    check_confidence(confidence)
    if not 0 <= count <= total:
        raise UnsoundError(f"must be from 0 to the total of {total}, not {count}", "count")
    tail = (1 - confidence) / 2
    lower = float(betaincinv(count, total - count + 1, tail)) if count else 0.0
    upper = float(betaincinv(count + 1, total - count, 1 - tail)) if count < total else 1.0
    return Interval(lower, upper)
