"""The staging model, which predicts a panel's hypnodensity from one scorer's hypnogram, and its JSON file."""

from collections.abc import Sequence
from importlib.resources import files
from itertools import pairwise
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from sleepbounds.errors import MalformedError
from sleepbounds.scorers.epochs import (
    EPOCH_MS,
    N2,
    NO_VOTE,
    STAGES,
    WAKE,
    Codes,
    epoch_codes,
    epoch_edges_ms,
    is_vague,
    one_hot,
)
from sleepbounds.stats import Floats
from sleepbounds.study import Timeline

# The network sees an epoch's stage and 45 minutes on either side, as the stages' shares in these bands.
BAND_EDGES = (0, 1, 2, 4, 8, 16, 40, 90)
REACH = BAND_EDGES[-1]
CHANGE_REACHES = (5, 15, 45)
USUAL_SLEEP_EPOCHS = 960

INPUTS = len(STAGES) + 2 * (len(STAGES) * len(BAND_EDGES) + 1 + len(CHANGE_REACHES)) + 1

Weight = Annotated[float, Meta(ge=-1000, le=1000)]
Factor = Annotated[float, Meta(ge=0, le=1000)]
Share = Annotated[float, Meta(gt=0, le=1)]
ForEachStage = Meta(min_length=len(STAGES), max_length=len(STAGES))

# In unscored time, the weight of the nearest scored epoch halves after this many epochs.
HALF_LIFE_EPOCHS = 10


class Margin(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How far another scorer may differ, in hours for each hour of these parts of the night."""

    sleep: Factor = 0.0
    n1: Factor = 0.0
    rem: Factor = 0.0
    wake: Factor = 0.0


class Margins(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    less_sleep: Margin
    more_sleep: Margin
    less_rem: Margin
    more_rem: Margin
    kept_with_hypnodensity: Annotated[float, Meta(ge=0, le=1)] = 0.6
    """The part of each margin that stays beside a hypnodensity's doubt. The default is the shipped fit."""


class Unit(Struct, frozen=True, forbid_unknown_fields=True):
    """One rectified hidden unit."""

    inputs: Annotated[tuple[Weight, ...], Meta(min_length=INPUTS, max_length=INPUTS)]
    bias: Weight
    outputs: Annotated[tuple[Weight, ...], ForEachStage]


class Network(Struct, frozen=True, forbid_unknown_fields=True):
    units: Annotated[tuple[Unit, ...], Meta(min_length=1)]
    biases: Annotated[tuple[Weight, ...], ForEachStage]


class StagingModel(Struct, frozen=True, forbid_unknown_fields=True):
    """What other scorers would make of a night, learnt from nights that a panel scored."""

    format: Literal[1]
    version: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,64}\Z")]
    credit: str
    margins: Margins
    stage_shares: Annotated[tuple[Share, ...], ForEachStage]
    """Each stage's share of all training epochs. It is the prediction where nothing nearby was scored."""
    networks: Annotated[tuple[Network, ...], Meta(min_length=1)]
    """Their predictions are averaged."""


def parse_model(data: bytes) -> StagingModel:
    try:
        return msgspec.json.decode(data, type=StagingModel)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise MalformedError(f"not a staging model written by `sleepbounds scorers train`: {error}") from None


def encode_model(model: StagingModel) -> bytes:
    return msgspec.json.encode(model) + b"\n"


def shipped_model_file() -> bytes:
    return files(__package__).joinpath("staging-model.json").read_bytes()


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
    """An unscored epoch blends the prediction for the nearest scored one with the average stage shares."""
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
    inputs = epoch_features(np.where(vague, N2, codes))
    density: Floats = np.mean([_run(network, inputs) for network in networks], axis=0)
    # N2 was only a stand-in for vague sleep. Split that share among the allowed stages in the usual ratio.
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


def epoch_features(codes: Codes) -> NDArray[np.float32]:
    """`INPUTS` numbers from 0 to 1 for each epoch of a hypnogram that has no unscored or vague epoch.

    Every input levels off, so a very long night or run looks like the longest ones in training.
    """
    slept = np.minimum(np.cumsum(codes != WAKE) / USUAL_SLEEP_EPOCHS, 1)
    columns = [one_hot(codes), _looking_back(codes), _looking_back(codes[::-1])[::-1], slept]
    return np.column_stack(columns).astype(np.float32)


def _looking_back(codes: Codes) -> Floats:
    now = np.arange(len(codes))
    stages = one_hot(codes)
    before = np.cumsum(stages, axis=0) - stages
    bands = [
        (before[np.maximum(now - near, 0)] - before[np.maximum(now - far, 0)]) / (far - near)
        for near, far in pairwise(BAND_EDGES)
    ]
    changed = np.diff(codes, prepend=codes[:1]) != 0
    changes = np.cumsum(changed)
    change_rates = [np.sqrt((changes - changes[np.maximum(now - far, 0)]) / far) for far in CHANGE_REACHES]
    run_start = np.maximum.accumulate(now * changed)
    last_seen = np.maximum.accumulate(np.where(stages > 0, now[:, None], -REACH), axis=0)
    return np.column_stack(
        [*bands, _nearness(now[:, None] - last_seen), _nearness(now - run_start), *change_rates]
    )


def _nearness(epochs_ago: NDArray[np.intp]) -> Floats:
    nearness: Floats = 1 - np.log1p(np.minimum(epochs_ago, REACH)) / np.log1p(REACH)
    return nearness
