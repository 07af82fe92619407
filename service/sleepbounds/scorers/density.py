"""A panel's hypnodensity, predicted from one scorer's hypnogram."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sleepbounds.scorers.context import context
from sleepbounds.scorers.epochs import (
    EPOCH_MS,
    N2,
    NO_VOTE,
    Codes,
    Floats,
    epoch_codes,
    epoch_edges_ms,
    is_vague,
    one_hot,
)
from sleepbounds.scorers.model import Network, StagingModel
from sleepbounds.study import Timeline

# In unscored time, the weight of the nearest scored epoch halves after this many epochs.
HALF_LIFE_EPOCHS = 10


def hypnodensity(model: StagingModel, stages: Timeline, epoch_ms: int = EPOCH_MS) -> Floats:
    """For each epoch of `epoch_edges_ms`, the share of scorers expected to call it W, N1, N2, N3 and R.

    The model works on 30 s epochs. An epoch of another length gets the mean of those that it overlaps.
    """
    edges_ms = epoch_edges_ms(stages)
    density = predict(model, epoch_codes(stages, edges_ms))
    if epoch_ms == EPOCH_MS or not len(stages):
        return density
    return _regrid(density, edges_ms, epoch_edges_ms(stages, epoch_ms))


def predict(model: StagingModel, codes: Codes) -> Floats:
    """The networks see only the scored epochs; the others fade from their neighbour to the usual shares."""
    usual = np.array(model.stage_shares) / sum(model.stage_shares)
    scored = np.flatnonzero(codes != NO_VOTE)
    if not len(scored):
        return np.tile(usual, (len(codes), 1))
    density = _predict_scored(model.networks, codes[scored], usual)
    epochs = np.arange(len(codes))
    nearest = np.searchsorted((scored[:-1] + scored[1:]) / 2, epochs)
    weight = 0.5 ** (np.abs(epochs - scored[nearest])[:, None] / HALF_LIFE_EPOCHS)
    blended: Floats = weight * density[nearest] + (1 - weight) * usual
    return blended


def _predict_scored(networks: Sequence[Network], codes: Codes, usual: Floats) -> Floats:
    vague = is_vague(codes)
    inputs = context(np.where(vague, N2, codes))
    density: Floats = np.mean([_run(network, inputs) for network in networks], axis=0)
    # N2 only stood in for vague sleep: the stages that it allows divide their share as they usually do.
    allowed = one_hot(codes[vague])
    share = (density[vague] * allowed).sum(axis=1) / (allowed @ usual)
    density[vague] = np.where(allowed, share[:, None] * usual, density[vague])
    return density


def _run(network: Network, inputs: NDArray[np.float32]) -> Floats:
    units = network.units
    hidden = inputs @ np.array([unit.inputs for unit in units]).T + [unit.bias for unit in units]
    scores = np.maximum(hidden, 0) @ np.array([unit.outputs for unit in units]) + network.biases
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = odds / odds.sum(axis=1, keepdims=True)
    return shares


def _regrid(density: Floats, edges_ms: NDArray[np.int64], new_edges_ms: NDArray[np.int64]) -> Floats:
    # The new grid may begin earlier; the first epoch then stands for that time too.
    edges_ms = np.append(min(edges_ms[0], new_edges_ms[0]), edges_ms[1:])
    elapsed = np.cumsum(density * np.diff(edges_ms)[:, None], axis=0)
    stage_ms = np.diff([np.interp(new_edges_ms, edges_ms, np.append(0, stage)) for stage in elapsed.T]).T
    shares: Floats = stage_ms / stage_ms.sum(axis=1, keepdims=True)
    return shares
