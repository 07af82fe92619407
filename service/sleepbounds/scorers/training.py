"""Fitting a staging model to panels. This needs scikit-learn, the extra `train`.

Each scorer in turn is the input, and the rest of the panel makes the target.
"""

import hashlib
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from sleepbounds.errors import UnsoundError
from sleepbounds.scorers.consensus import count_votes
from sleepbounds.scorers.context import context
from sleepbounds.scorers.density import predict
from sleepbounds.scorers.epochs import NO_VOTE, STAGES, Floats
from sleepbounds.scorers.margins import fit_margins
from sleepbounds.scorers.model import Network, StagingModel, Unit, encode_model
from sleepbounds.scorers.panel import Panel, turns_of
from sleepbounds.scorers.targets import Target, target_shares
from sleepbounds.scorers.validation import Predictor

FEWEST_PEOPLE = 5

NETWORKS = 4
HIDDEN_UNITS = 32
WEIGHT_PENALTY = 0.1
LEARNING_RATE = 0.003
BATCH_ROWS = 512
PASSES = 4
FEWEST_BATCHES = 256
"""So that a few nights, which get more passes, are still learnt."""
CHECKPOINTS = 16
DECIMALS = 3


def check_enough(panels: Sequence[Panel]) -> None:
    people = len({panel.person for panel in panels if any(turns_of(panel))})
    if people < FEWEST_PEOPLE:
        raise UnsoundError(
            f"training needs nights of at least {FEWEST_PEOPLE} people, and these are of {people}"
        )


def train(panels: Sequence[Panel], target: Target, seed: int = 0, credit: str = "") -> StagingModel:
    """The same panels and seed give the same model on one machine. Its version is a digest of its content."""
    turns = [turn for panel in panels for turn in turns_of(panel)]
    inputs = np.concatenate([context(own[own != NO_VOTE]) for own, _ in turns])
    shares = np.concatenate([target_shares(target, others)[own != NO_VOTE] for own, others in turns])
    votes = 1 + sum(count_votes(panel.codes).sum(axis=0) for panel in panels)
    model = StagingModel(
        format=1,
        version="",
        credit=credit,
        margins=fit_margins(panels),
        stage_shares=tuple(np.maximum(np.round(votes / np.sum(votes), 4), 1e-4).tolist()),
        networks=tuple(_fit(inputs, shares, rng) for rng in np.random.default_rng(seed).spawn(NETWORKS)),
    )
    return replace(model, version=hashlib.sha256(encode_model(model)).hexdigest()[:12])


def predictor(panels: Sequence[Panel], target: Target, seed: int = 0) -> Predictor:
    return partial(predict, train(panels, target, seed))


def _fit(inputs: NDArray[np.float32], shares: Floats, rng: np.random.Generator) -> Network:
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
