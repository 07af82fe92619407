"""What goes into an interval and what comes out."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

MS_PER_HOUR = 3_600_000


class Method(StrEnum):
    POISSON = "poisson"
    POISSON_APPROX = "poisson-approx"
    ESTIMATED = "estimated"
    BOOTSTRAP = "bootstrap"
    EMPIRICAL = "empirical"
    CLUSTERED = "clustered"


class Sides(StrEnum):
    """Which bounds are wanted. A one-sided bound spends all of 1 - confidence on its own side."""

    BOTH = "both"
    LOWER = "lower"
    UPPER = "upper"


class Interval(NamedTuple):
    lower: float
    upper: float


class Night(Struct, frozen=True, eq=False):
    """One night's events on the clock of an index."""

    events: int
    clock_ms: float
    onsets_ms: NDArray[np.int64] | None = None
    """Sorted, from 0 to `clock_ms`. None where only the count is known."""


Sample = tuple[Night, ...]
"""The nights that are pooled into one rate; usually one."""


class Estimate(Struct, frozen=True):
    """A rate per hour with its uncertainty."""

    value: float
    events: int
    hours: float
    method: Method
    """The method behind `lower` and `upper`. It is `estimated` where no bootstrap could be made."""
    lower: float
    upper: float
    intervals: dict[Method, Interval]
    """Always `poisson`, `estimated` and `clustered`; `bootstrap` where there is one."""
    p_at_least: dict[float, float]
    """By threshold: the probability that a repeat of the test reaches it."""
