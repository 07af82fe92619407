"""The staging model's file: JSON with a format number, a version, a data credit and plain numbers."""

from importlib.resources import files
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from sleepbounds.errors import MalformedError
from sleepbounds.scorers.context import INPUTS
from sleepbounds.scorers.epochs import STAGES

Weight = Annotated[float, Meta(ge=-1000, le=1000)]
Factor = Annotated[float, Meta(ge=0, le=1000)]
Share = Annotated[float, Meta(gt=0, le=1)]
ForEachStage = Meta(min_length=len(STAGES), max_length=len(STAGES))


class Margin(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How far another scorer may differ, in hours for each hour of these parts of the night."""

    sleep: Factor = 0.0
    n1: Factor = 0.0
    rem: Factor = 0.0
    wake: Factor = 0.0


class Margins(Struct, frozen=True, forbid_unknown_fields=True):
    less_sleep: Margin
    more_sleep: Margin
    less_rem: Margin
    more_rem: Margin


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
    """Of all training epochs: the best guess where nothing nearby was scored."""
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
