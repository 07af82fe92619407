"""The hypnograms in the files that `sleepbounds scorers` is given."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sleepbounds.analysis import Basis
from sleepbounds.cli.inputs import Inputs
from sleepbounds.errors import InputError, UnsoundError, quoted
from sleepbounds.ingest.reading import read_source
from sleepbounds.ingest.sources import FHIR_MARK, JSON_SUFFIXES, Source, check_size, naming
from sleepbounds.ingest.text import json_text
from sleepbounds.labfiles import Details
from sleepbounds.labfiles.readers.panel import parse_panel
from sleepbounds.scorers.epochs import EPOCH_MS, as_timeline
from sleepbounds.scorers.panel import Panel, align, check_panel
from sleepbounds.study import EventKind, Timeline


class StagedNight(NamedTuple):
    """One recording, as the scorers in one file staged it."""

    id: str
    path: Path
    place: str
    timelines: dict[str, Timeline]
    """By scorer; the name is empty where the file gives none."""
    start: datetime | None = None
    patient: str | None = None
    panel: Panel | None = None
    """Set for night and panel JSON, whose own epochs are used as they are."""

    @property
    def epoch_ms(self) -> int:
        return self.panel.epoch_ms if self.panel else EPOCH_MS


def read_nights(inputs: Inputs, details: Details, basis: Basis) -> Iterator[StagedNight]:
    # Only stages are wanted here, so a file without events is no cause for refusal.
    details = replace(details, scored=details.scored | {EventKind.APNEA, EventKind.HYPOPNEA})
    for source in inputs.sources():
        try:
            yield from _epochs_in(source) or _recordings_in(source, details, basis)
        except InputError as error:
            inputs.refuse(error)


def _epochs_in(source: Source) -> list[StagedNight]:
    """The night in panel or night JSON. Empty for any other kind of file."""
    if source.path.suffix.lower() not in JSON_SUFFIXES:
        return []
    with naming(source.place):
        check_size(len(source.data))
        text = json_text(source.data)
        if FHIR_MARK in text or not text.strip():
            return []
        panel = parse_panel(text, source.name)
    hypnograms = zip(panel.scorers, panel.codes, strict=True)
    timelines = {scorer: as_timeline(codes, panel.epoch_ms) for scorer, codes in hypnograms}
    return [StagedNight(panel.id, source.path, source.place, timelines, panel=panel)]


def _recordings_in(source: Source, details: Details, basis: Basis) -> list[StagedNight]:
    study = read_source(source, details, basis)
    patient = study.patient.key if study.patient else None
    nights = []
    for number, recording in enumerate(study.recordings, 1):
        name = study.name if len(study.recordings) == 1 else f"{study.name}-{number}"
        if timelines := {one.scorer or "": one.stages for one in recording.scorings if len(one.stages)}:
            nights.append(StagedNight(name, source.path, source.place, timelines, recording.start, patient))
    if not nights:
        raise UnsoundError("there are no sleep stages", source.place)
    return nights


def panels_of(nights: Iterator[StagedNight], inputs: Inputs) -> list[Panel]:
    """Each night with several scorers is a panel. All nights with one scorer are joined into one more."""
    panels, exports = [], []
    for night in nights:
        if len(night.timelines) == 1:
            exports.append(night)
            continue
        try:
            panels.append(_panel(night))
        except InputError as error:
            inputs.refuse(error)
    try:
        panels += [_joined(exports)] if exports else []
    except InputError as error:
        inputs.refuse(error)
    return panels


def _panel(night: StagedNight) -> Panel:
    with naming(night.place):
        if night.panel is None:
            return replace(align(night.id, night.timelines), person=night.patient or night.id)
        check_panel(night.panel)
        return night.panel


def _joined(exports: Sequence[StagedNight]) -> Panel:
    first = exports[0]
    if len({export.path for export in exports}) < max(len(exports), 2):
        cause = "this night has one scorer; give one file for each scorer of one night, or a panel file"
        raise UnsoundError(cause, first.place)
    with naming(" and ".join(export.place for export in exports)):
        patients = sorted({export.patient for export in exports if export.patient})
        if len(patients) > 1:
            raise UnsoundError(
                f"these are of different patients, {quoted(patients[0])} and {quoted(patients[1])}"
            )
        names = [next(iter(export.timelines)) or export.path.stem for export in exports]
        if len(set(names)) < len(names):
            names = [str(export.path) for export in exports]
        return align(first.id, dict(zip(names, _on_one_clock(exports), strict=True)))


def _on_one_clock(exports: Sequence[StagedNight]) -> Iterator[Timeline]:
    """Line the exports up by date and time if all have them, and otherwise by their starts."""
    starts = [export.start for export in exports if export.start]
    if any(start.tzinfo is None for start in starts):  # then all are read as the lab's local time
        starts = [start.replace(tzinfo=UTC) for start in starts]
    for number, export in enumerate(exports):
        [stages] = export.timelines.values()
        late = starts[number] - min(starts) if len(starts) == len(exports) else timedelta()
        late_ms = late // timedelta(milliseconds=1)
        yield Timeline(stages.mark, stages.start_ms + late_ms, stages.end_ms + late_ms)
