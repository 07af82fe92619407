"""Fitting a staging model to panels: its networks, and the margins that `staging_spread` uses.

Each scorer in turn is the input, and the rest of the panel makes the target. The kinds of target follow
Fiorillo et al. 2023 (doi:10.1093/sleep/zsad028). Only the networks need scikit-learn, the extra `train`.
"""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.optimize import linprog

from sleepbounds.errors import UnsoundError
from sleepbounds.scorers.consensus import count_votes, majority_vote, soft_consensus
from sleepbounds.scorers.doubt import doubt_of
from sleepbounds.scorers.epochs import EPOCH_MS, NO_VOTE, STAGES, Codes, as_timeline, one_hot
from sleepbounds.scorers.model import (
    Margin,
    Margins,
    Network,
    StagingModel,
    Unit,
    encode_model,
    epoch_features,
    predict,
)
from sleepbounds.scorers.panel import Panel, leave_one_out
from sleepbounds.scorers.spread import Totals, margin_hours, totals_of
from sleepbounds.stats import Floats
from sleepbounds.study.values import Hypnodensity

Predictor = Callable[[Codes], Floats]
"""From a hypnogram to a hypnodensity."""

FEWEST_PEOPLE = 5

NETWORKS = 4
HIDDEN_UNITS = 32
WEIGHT_PENALTY = 0.1
LEARNING_RATE = 0.003
BATCH_ROWS = 512
PASSES = 4
FEWEST_BATCHES = 256
"""A small training set gets extra passes, until the network has seen this many batches."""
CHECKPOINTS = 16
DECIMALS = 3

# A handful of nights decide the far tail, too few to say what a margin depends on. So its shape is fitted
# further in, and only its scale at the bound.
SHAPE_QUANTILE = 0.9
# A little past 0.975, since a bound fitted to few nights covers less on new ones.
BOUND_QUANTILE = 0.98


class TargetKind(StrEnum):
    HARD = "hard"
    """The majority vote."""
    LS_U = "ls-u"
    """The majority vote, smoothed towards equal shares."""
    LS_SC = "ls-sc"
    """The majority vote, smoothed towards the soft consensus."""


class Target(NamedTuple):
    kind: TargetKind
    smoothing: float
    """The weight taken from the majority vote. It is 1 - alpha in the editorial by Nasiri et al. 2023."""

    def __str__(self) -> str:
        return self.kind if self.kind is TargetKind.HARD else f"{self.kind} {self.smoothing:g}"


USUAL_TARGETS = {
    TargetKind.HARD: Target(TargetKind.HARD, 0.0),
    TargetKind.LS_U: Target(TargetKind.LS_U, 0.1),
    TargetKind.LS_SC: Target(TargetKind.LS_SC, 1.0),
}


def target_shares(target: Target, codes: Codes) -> Floats:
    """Five shares for each epoch of a panel; all zeros where nobody voted."""
    majority = one_hot(majority_vote(codes))
    if target.kind is TargetKind.HARD:
        return majority
    uniform = majority.sum(axis=1, keepdims=True) / len(STAGES)
    towards = uniform if target.kind is TargetKind.LS_U else soft_consensus(codes)
    shares: Floats = (1 - target.smoothing) * majority + target.smoothing * towards
    return shares


def check_enough(panels: Sequence[Panel]) -> None:
    people = len({panel.person for panel in panels if any(leave_one_out(panel))})
    if people < FEWEST_PEOPLE:
        raise UnsoundError(
            f"training needs nights of at least {FEWEST_PEOPLE} people, and these are of {people}"
        )


def train(panels: Sequence[Panel], target: Target, seed: int = 0, credit: str = "") -> StagingModel:
    """The same panels and seed give the same model on one machine. Its version is a digest of its content."""
    cases = [case for panel in panels for case in leave_one_out(panel)]
    inputs = np.concatenate([epoch_features(own[own != NO_VOTE]) for own, _ in cases])
    shares = np.concatenate([target_shares(target, others)[own != NO_VOTE] for own, others in cases])
    votes = 1 + sum(count_votes(panel.codes).sum(axis=0) for panel in panels)
    generators = np.random.default_rng(seed).spawn(NETWORKS)
    model = StagingModel(
        format=1,
        version="",
        credit=credit,
        margins=fit_margins(panels),
        stage_shares=tuple(np.maximum(np.round(votes / np.sum(votes), 4), 1e-4).tolist()),
        networks=tuple(_fit_network(inputs, shares, rng) for rng in generators),
    )
    return replace(model, version=hashlib.sha256(encode_model(model)).hexdigest()[:12])


def predictor(panels: Sequence[Panel], target: Target, seed: int = 0) -> Predictor:
    return partial(predict, train(panels, target, seed))


def _fit_network(inputs: NDArray[np.float32], shares: Floats, rng: np.random.Generator) -> Network:
    from sklearn.neural_network import MLPClassifier

    # Cross-entropy against shares is that of one row for each stage, weighted by its share.
    epochs, stages = np.nonzero(shares)
    weights = (shares[epochs, stages] / shares[epochs, stages].mean()).astype(np.float32)
    passes = max(PASSES, math.ceil(FEWEST_BATCHES * BATCH_ROWS / len(epochs)))
    order = np.concatenate([rng.permutation(len(epochs)) for _ in range(passes)])
    network = MLPClassifier(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        alpha=WEIGHT_PENALTY,
        learning_rate_init=LEARNING_RATE,
        batch_size=BATCH_ROWS,
        shuffle=False,
        random_state=int(rng.integers(2**31)),
    )
    checkpoints = []
    for rows in np.array_split(order, CHECKPOINTS):
        network.partial_fit(inputs[epochs[rows]], stages[rows], weights[rows], classes=range(len(STAGES)))
        checkpoints.append([layer.astype(float) for layer in (*network.coefs_, *network.intercepts_)])
    # Averaging the later checkpoints removes the noise of the last batches.
    layers = zip(*checkpoints[CHECKPOINTS // 2 :], strict=True)
    return _as_network(*(np.mean(layer, axis=0).round(DECIMALS) for layer in layers))


def _as_network(inputs: Floats, outputs: Floats, unit_biases: Floats, biases: Floats) -> Network:
    units = zip(inputs.T.tolist(), unit_biases.tolist(), outputs.tolist(), strict=True)
    return Network(tuple(Unit(tuple(i), bias, tuple(o)) for i, bias, o in units), tuple(biases.tolist()))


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


def fit_margins(panels: Sequence[Panel]) -> Margins:
    pairs = pairs_of(panels)
    nights = [pair.own for pair in pairs]
    more_sleep = np.array([other.sleep - own.sleep for own, other in pairs])
    more_rem = np.array([other.rem - own.rem for own, other in pairs])
    margins = Margins(
        less_sleep=_fit_margin(nights, ("sleep", "n1"), -more_sleep),
        more_sleep=_fit_margin(nights, ("wake",), more_sleep),
        less_rem=_fit_margin(nights, ("sleep", "rem"), -more_rem),
        more_rem=_fit_margin(nights, ("sleep", "n1", "wake"), more_rem),
    )
    return _with_kept_part(margins, panels)


def _with_kept_part(margins: Margins, panels: Sequence[Panel]) -> Margins:
    """How much of the margins on sleep is still needed once a hypnodensity's doubt is added to them."""
    offered, needed = [], []
    for own, others in (turn for panel in panels for turn in leave_one_out(panel)):
        both = (own != NO_VOTE) & (others != NO_VOTE).any(axis=0)
        shares = soft_consensus(others[:, both])
        doubt = doubt_of(as_timeline(shares.argmax(axis=1)), Hypnodensity(0, EPOCH_MS, shares))
        more = totals_of(as_timeline(own[both])).sleep - doubt.totals.sleep
        whole = np.array(margin_hours(margins, doubt.totals)[:2])
        offered += [*doubt.candour * whole]
        needed += [*(-more, more) - doubt.hours[:2] - (1 - doubt.candour) * whole]
    if not any(offered):  # two scorers make no hypnodensity for a third
        return margins
    [kept] = _quantile_regression(np.array(offered)[:, None], np.array(needed), BOUND_QUANTILE)
    return replace(margins, kept_with_hypnodensity=round(min(float(kept), 1.0), 2))


def _fit_margin(nights: Sequence[Totals], parts: tuple[str, ...], differences: Floats) -> Margin:
    hours = np.array([[getattr(night, part) for part in parts] for night in nights])
    shape = _quantile_regression(hours, differences, SHAPE_QUANTILE)
    if not shape.any():  # a panel that nearly always agrees
        shape = np.ones(len(parts))
    factors = shape * _quantile_regression((hours @ shape)[:, None], differences, BOUND_QUANTILE)
    return Margin(**dict(zip(parts, factors.round(4).tolist(), strict=True)))


def _quantile_regression(x: Floats, y: Floats, quantile: float) -> Floats:
    """Fit with no intercept and no negative coefficient. The dual programme's multipliers are the fit."""
    dual = linprog(-y, A_ub=x.T, b_ub=np.zeros(x.shape[1]), bounds=(quantile - 1, quantile))
    coefficients: Floats = np.abs(dual.ineqlin.marginals)
    return coefficients
