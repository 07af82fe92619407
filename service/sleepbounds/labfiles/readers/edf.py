"""EDF+ annotations (Kemp and Olivan 2003). Signals are never loaded, so a mapped file may be of any size.

The annotations are read here, since EDF libraries refuse the harmless faults that real files have.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time
from functools import cache
from typing import NamedTuple

import numpy as np

from sleepbounds.errors import MalformedError, TooLargeError
from sleepbounds.labfiles.export import Export, Span
from sleepbounds.study import EventKind, StudyType
from sleepbounds.study.limits import MAX_BYTES
from sleepbounds.tabular.spelling import parse_moment
from sleepbounds.tabular.text import decode

_HEADER_BYTES = 256
_SAMPLE_BYTES = 2
_ANNOTATIONS = b"edf annotations"
_RESMED_CHECKSUM = b"crc16"
_PADDING = b"\0 \r\n\x1a"
# A time-stamped annotation list: the onset, perhaps a duration, and the texts.
_TAL = re.compile(rb"([+-]\d{1,12}(?:\.\d*)?)(?:\x15(\d{1,12}(?:\.\d*)?)?)?\x14([^\0]*)")


class _Layout(NamedTuple):
    header_bytes: int
    records: int
    """Under 1 where the recorder never went back to fill it in."""
    record_s: float
    labels: list[bytes]
    signal_bytes: list[int]


def read_edf(data: bytes | memoryview, stem: str) -> Export:
    layout = _layout(data)
    records = _records(data, layout)
    onsets_s: list[float] = []
    export = Export(lambda place: f"annotation at {onsets_s[place]:g} s" if place >= 0 else "", study_id=stem)
    header = bytes(data[:_HEADER_BYTES]).decode("latin-1").replace("\0", " ")
    if header[192:197] == "EDF+C" and set(layout.labels) != {_ANNOTATIONS}:
        export.length_s = len(records) * layout.record_s
    _read_identification(header, export)
    is_resmed = _RESMED_CHECKSUM in layout.labels or stem.endswith("_EVE")
    if is_resmed:
        export.study_type, export.stamped_at_end = StudyType.ON_THERAPY, True
    for onset_s, duration_s, label in _annotations(records, layout):
        onsets_s.append(onset_s)
        # A PAP machine has no EEG. What it calls an arousal is its guess at a RERA.
        label = EventKind.RERA if is_resmed and label == "Arousal" else label
        export.add(Span(label, onset_s, duration_s, len(onsets_s) - 1))
    return export


def _layout(data: bytes | memoryview) -> _Layout:
    try:
        header = bytes(data[:_HEADER_BYTES]).replace(b"\0", b" ")
        header_bytes, records, signals = int(header[184:192]), int(header[236:244]), int(header[252:256])
        record_s = float(header[244:252].replace(b",", b"."))
        fields = bytes(data[_HEADER_BYTES : _HEADER_BYTES * (1 + max(signals, 0))]).replace(b"\0", b" ")
        samples = [int(fields[at : at + 8]) for at in range(216 * signals, 224 * signals, 8)]
    except ValueError:
        raise MalformedError("this is not an EDF file, or its header was cut short") from None
    labels = [fields[16 * n : 16 * n + 16].strip().lower() for n in range(signals)]
    timed = 0 < record_s < 1e8 or (record_s == 0 and set(labels) <= {_ANNOTATIONS, _RESMED_CHECKSUM})
    if header_bytes != _HEADER_BYTES * (1 + signals) or min(samples, default=0) < 1 or not timed:
        raise MalformedError("the sizes in its EDF header contradict each other")
    if _ANNOTATIONS not in labels:
        raise MalformedError("this EDF file has signals only; export the scoring as EDF+ annotations")
    return _Layout(header_bytes, records, record_s, labels, [_SAMPLE_BYTES * each for each in samples])


def _records(data: bytes | memoryview, layout: _Layout) -> np.ndarray:
    """One row of bytes for each data record. Half a night must not pass for a whole one."""
    record_bytes = sum(layout.signal_bytes)
    count = layout.records if layout.records > 0 else max(len(data) - layout.header_bytes, 0) // record_bytes
    end = layout.header_bytes + count * record_bytes
    rest = bytes(data[end : end + MAX_BYTES])
    if layout.records < 1 and rest.strip(_PADDING):
        raise MalformedError("the file ends in the middle of a data record; it was cut short")
    if len(data) < end or _TAL.search(rest):
        cause = "it was cut short" if len(data) < end else "annotations follow its last data record"
        raise MalformedError(f"the file has {len(data):,} bytes, and its header promises {end:,}; {cause}")
    return np.frombuffer(data, np.uint8, count * record_bytes, layout.header_bytes).reshape(-1, record_bytes)


def _annotations(records: np.ndarray, layout: _Layout) -> Iterator[tuple[float, float | None, str]]:
    ends = np.cumsum(layout.signal_bytes)
    signals = [
        records[:, end - size : end]
        for label, size, end in zip(layout.labels, layout.signal_bytes, ends, strict=True)
        if label == _ANNOTATIONS
    ]
    if sum(signal.size for signal in signals) > MAX_BYTES:
        raise TooLargeError(f"its annotations take more than {MAX_BYTES // 2**20} MiB")
    label_of = cache(lambda text: decode(text).partition("@@")[0].strip())
    for signal in signals:
        # A zero after each record ends a list that fills the record.
        for entry in re.finditer(rb"[^\0]+", np.pad(signal, ((0, 0), (0, 1))).tobytes()):
            if not (content := entry[0].strip(_PADDING)):
                continue
            found = _TAL.fullmatch(content)
            if not found or not content.endswith(b"\x14") or b"\x15" in found[3]:
                record = entry.start() // (signal.shape[1] + 1) + 1
                raise MalformedError("an annotation is damaged", f"data record {record}")
            for label in filter(None, map(label_of, filter(None, found[3].split(b"\x14")))):
                yield float(found[1]), float(found[2]) if found[2] else None, label


def _read_identification(header: str, export: Export) -> None:
    """Read the start, birth date and patient. Each may be `X` (not known), or free text as in plain EDF."""
    patient, recording = header[8:88].split(), header[88:168].split()
    if len(recording) > 1 and recording[0] == "Startdate" and recording[1] != "X":
        try:
            hour, minute, second = map(int, re.split(r"[.:]", header[176:184]))
            export.started = datetime.combine(_day(recording[1]), time(hour, minute, second))
        except ValueError:
            export.unreadable("start of the recording")
    if len(patient) > 2 and patient[1] in ("F", "M", "X"):
        if patient[0] != "X":
            export.name_patient(patient[0])
        export.name = " ".join(patient[3:4]).replace("_", " ")
        with suppress(ValueError):
            export.birth_date = _day(patient[2])
        if patient[2] != "X" and not export.birth_date:
            export.unreadable("birth date")


def _day(text: str) -> date:
    if type(day := parse_moment(text)) is not date:
        raise ValueError(text)
    return day
