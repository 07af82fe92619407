"""Panel JSON: one night's epochs as each of several scorers staged them."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from sleepbounds.errors import MalformedError, UnsoundError, quoted
from sleepbounds.labfiles.night import STAGE_OF_EPOCH, Epoch
from sleepbounds.scorers.epochs import CODE_OF_MARK, Codes
from sleepbounds.scorers.panel import Panel
from sleepbounds.study.limits import MAX_RECORDING_HOURS, MAX_SCORERS
from sleepbounds.study.vocabulary import NUMBER_OF

_LONGEST_S = MAX_RECORDING_HOURS * 3600
_CODE_OF_EPOCH = {epoch: int(CODE_OF_MARK[NUMBER_OF[stage]]) for epoch, stage in STAGE_OF_EPOCH.items()}

_Hypnograms = Annotated[dict[str, list[Epoch]], Meta(max_length=MAX_SCORERS)]


class _Record(Struct):
    scorers: _Hypnograms = {}
    stages: list[Epoch] | None = None
    """A plain night is read as a panel of one."""
    models: _Hypnograms = {}
    id: str | int | None = None
    source: str = ""
    person: str | int | None = None
    epoch_s: Annotated[float, Meta(ge=1, le=_LONGEST_S)] = 30


_DECODER = msgspec.json.Decoder(_Record)


def parse_panel(text: bytes | str, name: str) -> Panel:
    """`name` serves for a night that has no id, and for the scorer of a plain night."""
    record = _DECODER.decode(text)
    scorers = record.scorers or ({} if record.stages is None else {name: record.stages})
    if not scorers:
        raise MalformedError("a night needs `scorers`, with a list of stages for each, or `stages`")
    _check_lengths([*scorers.items(), *record.models.items()], record.epoch_s)
    night = name if record.id is None else str(record.id)
    return Panel(
        id=night,
        source=record.source,
        person=night if record.person is None else str(record.person),
        scorers=tuple(sorted(scorers)),
        codes=np.array([_codes(scorers[scorer]) for scorer in sorted(scorers)]),
        epoch_ms=round(record.epoch_s * 1000),
        stagers={stager: _codes(epochs) for stager, epochs in record.models.items()},
    )


def _codes(epochs: list[Epoch]) -> Codes:
    return np.array([_CODE_OF_EPOCH[epoch] for epoch in epochs], np.intp)


def _check_lengths(hypnograms: list[tuple[str, list[Epoch]]], epoch_s: float) -> None:
    first, length = hypnograms[0][0], len(hypnograms[0][1])
    for name, epochs in hypnograms:
        if len(epochs) != length:
            raise UnsoundError(
                f"{quoted(name)} has {len(epochs)} epochs and {quoted(first)} has {length}; "
                "line them up, with ? for an epoch that was not scored"
            )
    if not length:
        raise UnsoundError("the night has no epochs")
    if length * epoch_s > _LONGEST_S:
        raise UnsoundError(
            f"the night spans {length * epoch_s / 3600:.2f} h; the limit is {MAX_RECORDING_HOURS} h"
        )
