"""The half-night check: how often two halves agree, and how well each one predicts the other."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct

from sleepbounds.stats.calibration.halves import CONFIDENCE, NightsByKind, agree, deal, rate_of, usable_nights
from sleepbounds.stats.constants import SHIPPED, Constants, IndexKind
from sleepbounds.stats.estimates import estimate, supports_approximation
from sleepbounds.stats.poisson import approximate_interval
from sleepbounds.stats.values import Estimate, Interval, Method, Night

THRESHOLDS = (5.0, 15.0, 30.0)
CONFIDENT = 0.95
_LEAST_PROBABILITY = 0.001
"""The log loss is clipped here, so that one impossible outcome does not make it infinite."""

_NIGHT_BANDS: dict[str, Callable[[Night], bool]] = {
    "under-10-events": lambda night: night.events < 10,
    "10-to-39-events": lambda night: 10 <= night.events < 40,
    "under-40-events": lambda night: night.events < 40,
    "40-events-or-more": lambda night: night.events >= 40,
    "under-15": lambda night: rate_of(night) < 15,
    "15-to-30": lambda night: 15 <= rate_of(night) <= 30,
    "over-30": lambda night: rate_of(night) > 30,
}
_RATE_BANDS = {
    "all": (0, math.inf),
    "under-5": (0, 5),
    "5-to-15": (5, 15),
    "15-to-30": (15, 30),
    "over-30": (30, math.inf),
}


class HalvesAgreement(Struct, frozen=True):
    nights: int
    agree: float
    """The share of those nights whose halves agree."""
    mean_width: float
    """Of a half-night's interval, per hour."""


class MethodCheck(Struct, frozen=True):
    overall: HalvesAgreement
    bands: dict[str, HalvesAgreement]
    """By the whole night's events, and by its rate. A band with no nights is absent."""


class Tails(Struct, frozen=True):
    halves: int
    below: float
    above: float
    """The shares of halves for which the other half lay beyond each end of `retest`."""


class RetestCheck(Struct, frozen=True):
    log_loss: float
    """Of the probabilities that the other half reaches each of `THRESHOLDS`."""
    confident_calls: int
    confident_calls_wrong: float
    """Among the probabilities of 95% or more, either way."""
    tails: dict[str, Tails]
    """By the rate of the half that predicts."""


class Check(Struct, frozen=True):
    nights: int
    confidence: float
    methods: dict[Method, MethodCheck]
    """For the AHI."""
    retest: dict[Method, RetestCheck]
    """For the AHI, by the model and as in the paper."""
    indices: dict[IndexKind, MethodCheck]
    """By `clustered`."""


class _Prediction(NamedTuple):
    rate: float
    found: Estimate
    other_rate: float


class CheckedNight(NamedTuple):
    kind: IndexKind
    night: Night
    agreement: dict[Method, tuple[bool, float]]
    """Whether the halves agree, and their intervals' mean width."""
    predictions: dict[Method, list[_Prediction]]


def half_night_check(nights: NightsByKind, constants: Constants = SHIPPED) -> Check:
    usable = usable_nights(nights, at_least=1)
    return summarise([check_night(night, kind, constants) for kind in usable for night in usable[kind]])


def check_night(night: Night, kind: IndexKind, constants: Constants) -> CheckedNight:
    halves, predictions = deal(night), {}
    paper = (Method.EMPIRICAL,) if kind is IndexKind.BREATHING else ()
    for method in (Method.CLUSTERED, *paper):
        found = [
            estimate((half,), THRESHOLDS, method, CONFIDENCE, constants=constants, kind=kind)
            for half in halves
        ]
        predictions[method] = [
            _Prediction(rate_of(halves[n]), found[n], rate_of(halves[1 - n])) for n in (0, 1)
        ]
    first, second = (intervals_by_method(half, each) for half, each in zip(halves, found, strict=True))
    pairs = {method: (first[method], second[method]) for method in Method}
    agreement = {m: (agree(halves, pair), fmean(b - a for a, b in pair)) for m, pair in pairs.items()}
    return CheckedNight(kind, night, agreement, predictions)


def intervals_by_method(night: Night, found: Estimate) -> dict[Method, Interval]:
    """`poisson` stands in for a refused `poisson-approx`, and `estimated` for a missing bootstrap."""
    intervals = {method: found.intervals.get(method, found.intervals[Method.ESTIMATED]) for method in Method}
    intervals[Method.POISSON_APPROX] = (
        approximate_interval(found.events, found.hours, CONFIDENCE)
        if supports_approximation((night,))
        else intervals[Method.POISSON]
    )
    return intervals


def summarise(checked: Sequence[CheckedNight]) -> Check:
    by_kind = {kind: own for kind in IndexKind if (own := [each for each in checked if each.kind is kind])}
    ahi = by_kind[IndexKind.BREATHING]
    return Check(
        nights=len(ahi),
        confidence=CONFIDENCE,
        methods={method: _method_check(ahi, method) for method in Method},
        retest={
            m: _retest_check([p for each in ahi for p in each.predictions[m]]) for m in ahi[0].predictions
        },
        indices={kind: _method_check(own, Method.CLUSTERED) for kind, own in by_kind.items()},
    )


def _method_check(checked: Sequence[CheckedNight], method: Method) -> MethodCheck:
    def agreement(some: Sequence[CheckedNight]) -> HalvesAgreement:
        agreed, widths = zip(*(each.agreement[method] for each in some), strict=True)
        return HalvesAgreement(len(some), fmean(agreed), fmean(widths))

    bands = {name: [each for each in checked if holds(each.night)] for name, holds in _NIGHT_BANDS.items()}
    return MethodCheck(agreement(checked), {name: agreement(some) for name, some in bands.items() if some})


def _retest_check(predictions: Sequence[_Prediction]) -> RetestCheck:
    # The probability that was given to what then happened.
    given = [
        p if other >= threshold else 1 - p
        for _, found, other in predictions
        for threshold, p in found.p_at_least.items()
    ]
    confident = [p for p in given if max(p, 1 - p) >= CONFIDENT]
    tails = {}
    for band, (low, high) in _RATE_BANDS.items():
        ends = [
            (f.retest.interval(CONFIDENCE), other) for rate, f, other in predictions if low <= rate < high
        ]
        if ends:
            below, above = (
                fmean(x < lower for (lower, _), x in ends),
                fmean(x > upper for (_, upper), x in ends),
            )
            tails[band] = Tails(len(ends), below, above)
    log_loss = -fmean(math.log(min(max(p, _LEAST_PROBABILITY), 1 - _LEAST_PROBABILITY)) for p in given)
    return RetestCheck(log_loss, len(confident), fmean(p < 0.5 for p in confident or [1]), tails)
