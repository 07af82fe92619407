"""The plain night JSON: a hypnogram by epoch, and events in seconds from the start of the recording."""

from collections.abc import Mapping
from itertools import groupby
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from sleepbounds.errors import IncompleteError, MalformedError, cause_and_path, quoted
from sleepbounds.labfiles.readers.hypnodensity import Rows, of_rows
from sleepbounds.study import (
    Draft,
    EventKind,
    Identifier,
    LabFigure,
    LabValue,
    NeverCounted,
    Position,
    RecordingDraft,
    Stage,
)
from sleepbounds.study.limits import MAX_RECORDING_HOURS
from sleepbounds.study.terms import LIGHTS

_Meaning = TypeVar("_Meaning")
Seconds = Annotated[float, Meta(ge=0)]

_STAGES = {"w": Stage.WAKE, "n1": Stage.N1, "n2": Stage.N2, "n3": Stage.N3, "r": Stage.REM}
_STAGES |= {"?": Stage.UNSCORED, "wake": Stage.WAKE, "rem": Stage.REM}
_POSITIONS = {position.value: position for position in Position}
_KINDS: dict[str, EventKind | NeverCounted] = {kind: kind for kind in (*EventKind, *NeverCounted)}


class _Event(Struct, gc=False):
    kind: str
    onset_s: Seconds
    duration_s: Seconds
    desat_pct: float | None = None
    arousal: bool | None = None
    lowest_spo2: float | None = None


class _PositionChange(Struct, gc=False):
    position: str
    onset_s: Seconds


class _NightFile(Struct):
    stages: list[str] | None = None
    hypnodensity: Rows | None = None
    events: list[_Event] | None = None
    id: str | int | None = None
    epoch_s: Annotated[float, Meta(gt=0, le=MAX_RECORDING_HOURS * 3600)] = 30
    positions: list[_PositionChange] = []
    lights_off_s: float | None = None
    lights_on_s: float | None = None
    reported: dict[LabFigure, float | bool | None] = {}


_DECODER = msgspec.json.Decoder(_NightFile, strict=False)


def draft_night(text: bytes | str, has_hypnodensity: bool = False) -> Draft:
    """A night with a list of events, even an empty one, had its apneas and hypopneas scored."""
    night = _decode(text)
    events, has_hypnodensity = night.events or [], has_hypnodensity or night.hypnodensity is not None
    if night.stages is None and not has_hypnodensity:
        raise IncompleteError("not a night: it needs the field `stages`, or a hypnodensity")

    def locate(place: int) -> str:
        return f"events[{place}]" if 0 <= place < len(events) else "stages"

    scored = set() if night.events is None else {EventKind.APNEA, EventKind.HYPOPNEA}
    draft = Draft(locate, [RecordingDraft(place=-1, start_s=0, scored=scored)], epoch_s=night.epoch_s)
    if night.hypnodensity is not None:
        draft.hypnodensities = [of_rows(night.hypnodensity, "hypnodensity", 0, night.epoch_s)]
    draft.identifier = None if night.id is None else Identifier("", str(night.id))
    lights = zip(LIGHTS, (night.lights_off_s, night.lights_on_s), strict=True)
    draft.lights = [(term, at_s) for term, at_s in lights if at_s is not None]
    draft.lab_values = [LabValue(of, value) for of, value in night.reported.items() if value is not None]
    epochs = 0
    for epoch, run in groupby(night.stages or ()):
        first, epochs = epochs, epochs + len(list(run))
        stage = _look_up(epoch, _STAGES, f"stages[{first}]")
        draft.mark(stage, first * night.epoch_s, epochs * night.epoch_s, -1)
    changes = sorted(night.positions, key=lambda change: change.onset_s)
    # Positions are cut to the recording later.
    last_s = MAX_RECORDING_HOURS * 3600 if has_hypnodensity else epochs * night.epoch_s
    ends_s = [*(change.onset_s for change in changes[1:]), last_s]
    for change, end_s in zip(changes, ends_s, strict=False):
        position = _look_up(change.position, _POSITIONS, "positions")
        draft.mark(position, change.onset_s, max(end_s, change.onset_s), -1)
    for place, event in enumerate(events):
        kind = _KINDS.get(event.kind) or _look_up(event.kind, _KINDS, locate(place))
        if isinstance(kind, EventKind):
            end_s = event.onset_s + event.duration_s
            draft.mark(kind, event.onset_s, end_s, place, desaturation=event.desat_pct, arousal=event.arousal)
            if event.lowest_spo2 is not None:
                draft.nadirs.append((event.onset_s, event.lowest_spo2))
        else:
            draft.skip(kind, "never counted")
            if kind is NeverCounted.ARTIFACT:
                draft.artifacts.append((event.onset_s, event.onset_s + event.duration_s))
    return draft


def _look_up(word: str, meanings: Mapping[str, _Meaning], place: str) -> _Meaning:
    meaning = meanings.get(word.strip().casefold())
    if meaning is None:
        raise MalformedError(f"{quoted(word)} is none of {', '.join(meanings)}", place)
    return meaning


def _decode(text: bytes | str) -> _NightFile:
    try:
        return _DECODER.decode(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause, path = cause_and_path(error)
        raise MalformedError(f"not a night: {cause[:200]}", path.lstrip(".") or None) from None
