"""Root finding, without the time that it takes to import scipy.optimize."""

import math
from collections.abc import Callable

PRECISION = 1e-9


def first_true(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Where `holds` turns from false to true between two positive numbers, to about nine digits.

    It is `low` if it holds all the way, and `high` if it never does.
    """
    while high > low * (1 + PRECISION):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
