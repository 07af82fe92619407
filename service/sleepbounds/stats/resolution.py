"""How much sleep it takes to tell a rate from a threshold (Thomas et al. 2020, section 2.5).

As in the paper, the count is the rate times the hours, not rounded.
"""

from collections.abc import Callable
from typing import NamedTuple

from scipy.special import gammainc

from sleepbounds.errors import UnsoundError
from sleepbounds.stats.checks import check_confidence, check_not_negative, check_positive
from sleepbounds.stats.clustered import scale_for, z_of
from sleepbounds.stats.constants import SHIPPED, Constants, IndexKind
from sleepbounds.stats.search import first_true
from sleepbounds.stats.values import DEFAULT_METHOD, Method

TESTING_METHODS = (Method.CLUSTERED, Method.ESTIMATED, Method.POISSON)
"""The methods that need no times of events."""

# The ends of the searches, far beyond any real time or rate.
SMALLEST, LARGEST = 1e-9, 1e9

IsClear = Callable[[float, float], bool]
"""Whether the interval round a rate, after so many hours, leaves out a threshold."""


class TimeNeeded(NamedTuple):
    """Hours of sleep in all. None where no amount is enough."""

    hours: float | None
    poisson_hours: float | None


class ResolvableRates(NamedTuple):
    """The rates that can be told from a threshold are those under `below` and over `above`."""

    below: float | None
    """None where the time is so short that not even a rate of 0 can."""
    above: float


def testing_time(
    rate: float,
    threshold: float,
    confidence: float = 0.95,
    constants: Constants = SHIPPED,
    method: str = DEFAULT_METHOD,
) -> TimeNeeded:
    """The sleep after which the interval round `rate` no longer holds `threshold`.

    >>> round(testing_time(3, 5, method="estimated").hours, 2)
    9.64
    """
    check_not_negative(rate, "rate")
    tests = (clearance(threshold, confidence, constants, each) for each in (method, Method.POISSON))
    return TimeNeeded(*(hours_to_tell(rate, is_clear) for is_clear in tests))


def hours_to_tell(rate: float, is_clear: IsClear) -> float | None:
    if not is_clear(rate, LARGEST):
        return None
    return first_true(lambda hours: is_clear(rate, hours), SMALLEST, LARGEST)


def resolvable_rates(
    threshold: float,
    hours: float,
    confidence: float = 0.95,
    constants: Constants = SHIPPED,
    method: str = DEFAULT_METHOD,
) -> ResolvableRates:
    """The rates whose interval is clear of `threshold` after `hours` of sleep."""
    check_positive(hours, "hours")
    is_clear = clearance(threshold, confidence, constants, method)
    above = first_true(lambda rate: is_clear(rate, hours), threshold, LARGEST)
    if not is_clear(0, hours):
        return ResolvableRates(None, above)
    return ResolvableRates(first_true(lambda rate: not is_clear(rate, hours), SMALLEST, threshold), above)


def clearance(
    threshold: float,
    confidence: float,
    constants: Constants,
    method: str = DEFAULT_METHOD,
    kind: IndexKind = IndexKind.BREATHING,
) -> IsClear:
    """A test of whether an interval leaves out `threshold`. It uses tails, which are quicker than bounds."""
    check_positive(threshold, "threshold")
    check_confidence(confidence)
    if method not in TESTING_METHODS:
        raise UnsoundError(f"a testing time needs one of {', '.join(TESTING_METHODS)}", "method")
    tail, z, scale = (1 - confidence) / 2, z_of(confidence), scale_for(constants.of(kind))
    at_threshold, is_estimated = float(scale.of_rate(threshold)), method == Method.ESTIMATED
    ceiling = threshold / constants.estimated_upper if is_estimated else threshold
    floor = threshold / constants.estimated_lower if is_estimated else threshold

    def is_clear(rate: float, hours: float) -> bool:
        events, is_above = rate * hours, rate > threshold
        if method == Method.CLUSTERED and tail * rate <= threshold:  # or else Markov's floor is clear of it
            distance = (scale.of_one_count(events, hours) - at_threshold) * hours**0.5
            if (distance if is_above else -distance) <= z:
                return False
        if is_above:
            return bool(gammainc(events, floor * hours) < tail)
        return bool(gammainc(events + 1, ceiling * hours) > 1 - tail)

    return is_clear
