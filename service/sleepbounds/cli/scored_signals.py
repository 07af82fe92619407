"""The recordings that `sleepbounds stager train` is given, each with its hypnograms and its person."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from msgspec.structs import replace

from sleepbounds.cli.hypnograms import StagedNight, read_nights
from sleepbounds.cli.inputs import Inputs
from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.ingest.basis import load_basis
from sleepbounds.ingest.file_sets import alone
from sleepbounds.ingest.sources import JSON_SUFFIXES
from sleepbounds.labfiles import Details
from sleepbounds.scorers.epochs import EPOCH_MS, NO_VOTE, Codes, epoch_codes, is_vague
from sleepbounds.scorers.panel import Panel
from sleepbounds.stager.signals import EPOCH_SAMPLES, Epochs, opened, read_signals

_DAY = timedelta(days=1)


def read_scored(
    files: Sequence[Path],
    channels: Sequence[str],
    unit: str | None,
    details: Details,
    pattern: re.Pattern[str] | None,
) -> tuple[list[Panel], dict[str, Epochs]]:
    """The signals go to a nameless temporary file, so that memory holds only what a batch needs."""
    panels, header_ids = [], []
    with TemporaryFile() as store:
        for path, nights in _paired(files, details).items():
            microvolts, flat = read_signals(path, channels, unit)
            start, header_id = _header(path)
            nights = [placed for night in nights for placed in _placed(night, replace(details, start=start))]
            rows = _hypnograms(nights, start, len(microvolts))
            codes = np.where(flat.all(axis=1), NO_VOTE, list(rows.values()))
            if (codes == NO_VOTE).all():
                raise UnsoundError("no epoch has both a signal and a stage", str(path))
            person = _stated_person(path, nights, pattern)
            panels.append(Panel(id=path.stem, person=person, scorers=tuple(rows), codes=codes))
            header_ids.append(header_id)
            try:
                store.write(microvolts.data)
                store.flush()
            except OSError as error:
                raise UnsoundError(f"the signals cannot be kept here: {error.strerror}", "TMPDIR") from None
        epochs = np.memmap(store, np.float32, "r").reshape(-1, len(channels), EPOCH_SAMPLES)
    signals = np.split(epochs, np.cumsum([panel.codes.shape[1] for panel in panels[:-1]], dtype=int))
    # A night whose person is not stated is of whoever has its name, or else its header's patient.
    headed = list(zip(header_ids, panels, strict=True))
    stated = {key: panel.person for key, panel in headed if panel.person}
    people = {panel.person for panel in panels}
    for n, (key, panel) in enumerate(headed):
        by_header = stated.get(key, key) if key and panel.id not in people else panel.id
        panels[n] = replace(panel, person=panel.person or by_header)
    return panels, {panel.id: night for panel, night in zip(panels, signals, strict=True)}


def _paired(files: Sequence[Path], details: Details) -> dict[Path, list[StagedNight]]:
    """A recording with no hypnogram among the files must hold its own, as annotations."""
    recordings: dict[str, Path] = {}
    for path in sorted(filter(_has_signals, files), key=lambda path: path.name):
        if recordings.setdefault(path.stem, path) != path:
            raise UnsoundError(f"{recordings[path.stem]} has the same name", str(path))
    if not recordings:
        raise UnsoundError("none of the files is an EDF recording with signals")
    nights: dict[Path, list[StagedNight]] = {path: [] for path in recordings.values()}
    for night in _staged([path for path in dict.fromkeys(files) if path not in nights], details):
        name = night.path.name
        starts = (name[: found.start()] for found in reversed(list(re.finditer(r"[-_. ]", name))))
        names = [night.id] if night.path.suffix.lower() in (".jsonl", ".ndjson") else [*starts, night.id]
        if not (stem := next((each for each in names if each in recordings), None)):
            raise UnsoundError(f"no recording is named after this night, {quoted(night.id)}", night.place)
        if any(other.place == night.place for other in nights[recordings[stem]]):
            raise UnsoundError("it holds several recordings; give a file for each", night.place)
        nights[recordings[stem]].append(night)
    return {path: found or _annotated(path, details) for path, found in nights.items()}


def _annotated(path: Path, details: Details) -> list[StagedNight]:
    with opened(path) as edf:
        if not edf.annotations:
            raise UnsoundError("no hypnogram among the files is named after it, and it has no annotations")
    return _staged([path], details)


def _has_signals(path: Path) -> bool:
    if path.suffix.lower() not in (".edf", ".rec"):
        return False
    with opened(path) as edf:
        return bool(edf.signals)


def _staged(files: Sequence[Path], details: Details) -> list[StagedNight]:
    inputs = Inputs(files)
    nights = list(read_nights(inputs, details, load_basis()))
    inputs.finish()
    return nights


def _placed(night: StagedNight, details: Details) -> list[StagedNight]:
    """An export of clock times with no start of its own must be read again, with the recording's."""
    is_placed = night.start or night.path.suffix.lower() in JSON_SUFFIXES
    return [night] if is_placed else _staged([night.path], details)


def _header(path: Path) -> tuple[time | None, str]:
    """The start and the patient's id, unless they were blanked. Plain EDF has free text for the patient."""
    with opened(path) as edf:
        patient = edf.local_patient_identification.strip("\0 X")
        if fields := re.match(r"(\S+) [FMX] (\S+ (\S+))", edf.local_patient_identification):
            code, birth_and_name, name = fields.groups()
            patient = code if code != "X" else birth_and_name if name != "X" else ""
        with suppress(ValueError):
            return (None if edf.starttime == time() else edf.starttime), patient
        return None, patient


def _hypnograms(nights: Sequence[StagedNight], start: time | None, epochs: int) -> dict[str, Codes]:
    """Each scorer's stages in the recording's epochs, in name order."""
    rows = {}
    for night in nights:
        late_ms = 0
        if start and night.start:  # by the time of day, since dates are often blanked or shifted
            late = night.start - datetime.combine(night.start, start, night.start.tzinfo)
            late_ms = ((late + _DAY / 2) % _DAY - _DAY / 2) // timedelta(milliseconds=1)
        for scorer, stages in night.timelines.items():
            # The grid reaches past both ends. One epoch beyond is allowed, since it may be partly recorded.
            reach = epochs + (abs(late_ms) + int(stages.end_ms[-1])) // EPOCH_MS + 2
            codes = epoch_codes(stages, np.arange(-reach, reach + 1) * EPOCH_MS - late_ms)
            if (codes[: reach - 1] != NO_VOTE).any() or (codes[reach + epochs + 1 :] != NO_VOTE).any():
                cause = f"stages lie outside the recording's {epochs} epochs; check its start and its length"
                raise UnsoundError(cause, night.place)
            if is_vague(codes).any():
                raise UnsoundError("it has `nrem` or `asleep`; training needs all five stages", night.place)
            rows[f"{scorer} {night.place}"] = codes[reach : reach + epochs]
    return dict(sorted(rows.items()))


def _stated_person(path: Path, nights: Sequence[StagedNight], pattern: re.Pattern[str] | None) -> str:
    if pattern:
        if named := alone(path, pattern).named_patient:
            return named
        raise UnsoundError("its name does not fit --name-pattern", str(path))
    people = {n.panel.person if n.panel and n.panel.person != n.id else n.patient for n in nights} - {None}
    if len(people) > 1:
        raise UnsoundError("its hypnograms are of different people", str(path))
    return next(iter(people), None) or ""
