"""A rate with its uncertainty, as it is sealed in a result."""

import math

from msgspec import Struct

from sleepbounds.stats import Interval, Method
from sleepbounds.stats.retest import Distribution
from sleepbounds.stats.values import envelope

Bounds = tuple[float, float | None]


def as_interval(bounds: Bounds) -> Interval:
    """An infinite bound is null in JSON, so None once it has been decoded."""
    lower, upper = bounds
    return Interval(lower, math.inf if upper is None else upper)


class Rate(Struct, frozen=True, omit_defaults=True):
    value: float
    events: int
    hours: float
    method: Method
    lower: float
    upper: float | None
    intervals: dict[Method, Bounds]
    p_at_least: dict[str, float]
    severity: str | None = None
    """The grades that the interval spans, such as `mild-to-severe`."""
    measured_severity: str | None = None
    retest: Bounds | None = None
    """Where another night of the same length would fall. Method version 1 gave none."""

    @property
    def interval(self) -> Interval:
        return as_interval((self.lower, self.upper))

    @property
    def clustered(self) -> Interval:
        return as_interval(self.intervals[Method.CLUSTERED])

    @property
    def of_paper(self) -> Interval:
        """The interval that Thomas et al. recommend: `empirical`, or `estimated` if there is no bootstrap."""
        methods = (
            (Method.BOOTSTRAP, Method.POISSON) if Method.BOOTSTRAP in self.intervals else (Method.ESTIMATED,)
        )
        return envelope(*(as_interval(self.intervals[method]) for method in methods))

    @property
    def chances(self) -> dict[float, float]:
        """`p_at_least`, with its thresholds as numbers."""
        return {float(threshold): p for threshold, p in self.p_at_least.items()}

    @property
    def grade(self) -> str:
        return (self.severity or "").replace("-", " ")


class RateRange(Struct, frozen=True):
    """A rate counted without and with the events whose depth or type is not known."""

    least: Rate
    most: Rate | None
    """None if events that were never scored could add any amount."""
    missing: str = ""

    @property
    def interval(self) -> Interval:
        return envelope(
            self.least.interval, self.most.interval if self.most else Interval(math.inf, math.inf)
        )


class Lead(Struct, frozen=True, omit_defaults=True):
    """The rate that a result opens with: the headline rule's own, or else the main index."""

    measure: str
    name: str
    rate: Rate
    """The least that it can be, if there is a `range`."""
    range: RateRange | None = None
    distribution: Distribution | None = None
    """The distribution of the rate on another night."""

    @property
    def span(self) -> RateRange:
        return self.range or RateRange(self.rate, self.rate)
