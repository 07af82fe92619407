"""Fitting the margins of `staging_spread` to the differences between scorers of the same nights."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from sleepbounds.scorers.epochs import NO_VOTE, Floats, as_timeline
from sleepbounds.scorers.model import Margin, Margins
from sleepbounds.scorers.panel import Panel
from sleepbounds.scorers.spread import Totals, totals_of

# A handful of nights decide the far tail, too few to say what a margin depends on. So its shape is fitted
# further in, and only its scale at the bound.
SHAPE_QUANTILE = 0.9
# A little past 0.975, since a bound fitted to few nights covers less on new ones.
BOUND_QUANTILE = 0.98


class Pair(NamedTuple):
    """Two scorers' totals over the epochs that both staged."""

    own: Totals
    other: Totals


def pairs_of(panels: Iterable[Panel]) -> list[Pair]:
    pairs = []
    for panel in panels:
        for own, other in permutations(panel.codes, 2):
            both = (own != NO_VOTE) & (other != NO_VOTE)
            if both.any():
                pairs.append(Pair(*(totals_of(as_timeline(c[both], panel.epoch_ms)) for c in (own, other))))
    return pairs


def fit_margins(panels: Iterable[Panel]) -> Margins:
    pairs = pairs_of(panels)
    nights = [pair.own for pair in pairs]
    more_sleep = np.array([other.sleep - own.sleep for own, other in pairs])
    more_rem = np.array([other.rem - own.rem for own, other in pairs])
    return Margins(
        less_sleep=_fit(nights, ("sleep", "n1"), -more_sleep),
        more_sleep=_fit(nights, ("wake",), more_sleep),
        less_rem=_fit(nights, ("sleep", "rem"), -more_rem),
        more_rem=_fit(nights, ("sleep", "n1", "wake"), more_rem),
    )


def _fit(nights: Sequence[Totals], parts: tuple[str, ...], differences: Floats) -> Margin:
    hours = np.array([[getattr(night, part) for part in parts] for night in nights])
    shape = _quantile_regression(hours, differences, SHAPE_QUANTILE)
    if not shape.any():  # a panel that nearly always agrees
        shape = np.ones(len(parts))
    factors = shape * _quantile_regression((hours @ shape)[:, None], differences, BOUND_QUANTILE)
    return Margin(**dict(zip(parts, factors.round(4).tolist(), strict=True)))


def _quantile_regression(x: Floats, y: Floats, quantile: float) -> Floats:
    """With no intercept and no negative coefficient, which are the multipliers of the dual programme."""
    dual = linprog(-y, A_ub=x.T, b_ub=np.zeros(x.shape[1]), bounds=(quantile - 1, quantile))
    coefficients: Floats = np.abs(dual.ineqlin.marginals)
    return coefficients
