"""Any input as studies. A submission's format is stated; a file's is known from its extension and content.

The HL7 and XML readers are imported on first use, so that `sleepbounds analyze` starts faster.
"""

import io
import json
import mmap
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sleepbounds.analysis import Basis, Options, parse_options
from sleepbounds.errors import InputError, MalformedError, TooLargeError
from sleepbounds.fhir import draft_bundle
from sleepbounds.fhir.elements import FHIR_JSON, FHIR_XML
from sleepbounds.fhir.submission.fetched import add_fetched
from sleepbounds.fhir.submission.parameters import unwrap
from sleepbounds.fhir.submission.read import draft_patient
from sleepbounds.ingest.basis import code_map, hl7_site, labels, load_basis
from sleepbounds.labfiles import (
    Details,
    Folder,
    apply_details,
    companions_in,
    draft_lab_file,
    folder_on_disk,
    nights_in,
)
from sleepbounds.labfiles.readers.hypnodensity import parse_hypnodensity
from sleepbounds.labfiles.readers.night import draft_night
from sleepbounds.study import Draft, Identifier, Link, RecordingDraft, ScoreWindow, Study, assemble
from sleepbounds.study.assembly.draft import HypnodensityDraft
from sleepbounds.study.expansion import check_json, check_json_strings
from sleepbounds.study.limits import MAX_BLANK_LINES, MAX_BYTES
from sleepbounds.tabular.text import BEFORE_TEXT

HL7_V2 = "x-application/hl7-v2+er7"
NO_DETAILS = Details()

_JSON_LINES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *_JSON_LINES)
_HL7_START = re.compile(rb"[\xef\xbb\xbf\s]{0,999}(MSH|FHS|BHS)[^\w\s]{5}")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
_ASCII = bytes(range(128))
_LARGE_BYTES, _MOST_ESCAPED_BYTES = 8 * 2**20, 2**20
FHIR_MARK = '"resourceType"'


class Source(msgspec.Struct, frozen=True):
    """The bytes of one study: a file, or one line of a file that holds many."""

    path: Path
    data: bytes
    line: int | None = None
    mapped: memoryview | None = None
    """In place of `data`, an EDF too large to load. Only its annotations are ever read."""
    companions: frozenset[str] | None = None
    """The only files of its folder that it can need, if those are known."""

    @property
    def place(self) -> str:
        return str(self.path) if self.line is None else f"{self.path}, line {self.line}"

    @property
    def name(self) -> str:
        """For a night that has no id of its own."""
        return f"{self.path.stem}-{self.line}" if self.line else self.path.stem


def read_submission(
    body: bytes, media_type: str, basis: Basis, fetched: bytes | None = None, received: date | None = None
) -> Study:
    """Read a body that the service was sent. An undated study takes the patient's age on `received`."""
    check_size(len(body))
    if media_type == HL7_V2:
        from sleepbounds import hl7

        draft = hl7.draft_submission(body, hl7_site(basis))
    else:
        draft = draft_bundle(unwrap(fhir_text(body, media_type)).bundle, code_map(basis))
    draft.received = received or draft.received
    if fetched is not None:
        add_fetched(draft, fetched, code_map(basis))
    return _assemble(draft, basis)


def read_patient(body: bytes, media_type: str, basis: Basis, fetched: bytes | None, subject: Link) -> Draft:
    """Read only an accepted submission's patient, so that no newer check of its events can refuse it."""
    if media_type == HL7_V2:
        from sleepbounds import hl7

        draft = hl7.draft_patient(body, hl7_site(basis))
    else:
        draft = draft_patient(unwrap(fhir_text(body, media_type)).bundle, code_map(basis), subject)
    if fetched is not None:
        add_fetched(draft, fetched, code_map(basis))
    return draft


def read_options(body: bytes, media_type: str, query: Iterable[tuple[str, str]], basis: Basis) -> Options:
    """The options of a query string, with those of the body if that is a Parameters resource."""
    is_plain = media_type == FHIR_XML and _xml_root(body) != "Parameters"
    given: dict[str, list[str]] = {}
    for name, value in (*query, *([] if is_plain else unwrap(fhir_text(body, media_type)).options)):
        given.setdefault(name, []).append(value)
    return parse_options(given, basis)


def read_file(
    path: str | PathLike[str], details: Details = NO_DETAILS, basis: Basis | None = None
) -> list[Study]:
    """The studies in a file of any format: one, or one for each HL7 message or line of a `.jsonl`."""
    basis = basis or load_basis()
    return [read_source(source, details, basis) for source in Neighbourhood().sources_in(Path(path))]


class Neighbourhood:
    """Looks through each folder once, where every Domino night in it would otherwise do so again."""

    def __init__(self) -> None:
        self._companions: dict[Path, dict[str, frozenset[str]]] = {}

    def sources_in(self, path: Path) -> Iterator[Source]:
        return (replace(source, companions=self._of(source.path)) for source in sources_in(path))

    def _of(self, path: Path) -> frozenset[str] | None:
        if path.suffix.lower() == ".txt" and path.parent not in self._companions:
            self._companions[path.parent] = {}
            with suppress(InputError):  # a file that cannot be read is reported in its turn
                self._companions[path.parent] = companions_in(folder_on_disk(path.parent))
        return self._companions.get(path.parent, {}).get(path.name)


def read_hypnodensity(path: str | PathLike[str]) -> HypnodensityDraft:
    """A CSV as YASA writes it, or JSON, for `Details(hypnodensity=...)`."""
    with naming(str(path)):
        try:
            with Path(path).open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise MalformedError(f"cannot be read: {error.strerror}") from None
        check_size(len(data))
        return parse_hypnodensity(data, str(path))


def sources_in(path: Path) -> Iterator[Source]:
    """Read as they are asked for, so that a file of many studies takes the memory of one."""
    if path.is_dir():
        with naming(str(path)):
            if not (names := nights_in(folder_on_disk(path))):
                raise MalformedError("this folder holds no Domino export; name the files in it")
        for name in names:
            yield from sources_in(path / name)
        return
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".edf" and path.stat().st_size > MAX_BYTES:
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                yield Source(path, b"", mapped=memoryview(mapped))
                return
            if path.suffix.lower() not in _JSON_LINES:
                data = file.read(MAX_BYTES + 1)
                if _HL7_START.match(data) and len(data) <= MAX_BYTES:
                    from sleepbounds import hl7

                    yield from (Source(path, part, line) for line, part in hl7.split_messages(data))
                else:
                    yield Source(path, data)
                return
            # Latin-1 carries UTF-8's bytes through as they are, at one byte of memory each.
            encoding = json.detect_encoding(file.peek(4)[:4])
            read_as, kept_as = ("latin-1", "latin-1") if encoding == "utf-8" else (encoding, "utf-8")
            text = io.TextIOWrapper(file, read_as)
            sources = (Source(path, line.encode(kept_as), at) for at, line in _filled_lines(text, path))
            yield next(sources, Source(path, b""))
            yield from sources
    except (OSError, UnicodeError) as error:
        raise MalformedError(f"cannot be read: {getattr(error, 'strerror', error)}", str(path)) from None


def _filled_lines(text: io.TextIOWrapper, path: Path) -> Iterator[tuple[int, str]]:
    last_filled = 0
    for at, line in enumerate(iter(partial(text.readline, MAX_BYTES + 1), ""), 1):
        if not line.isspace():
            last_filled = at
            yield at, line
        elif at - last_filled > MAX_BLANK_LINES:
            cause = f"over the limit of {MAX_BLANK_LINES:,} blank lines in a row; no more was read"
            raise TooLargeError(cause, f"{path}, line {last_filled + 1}")


def read_source(source: Source, details: Details, basis: Basis, folder: Folder | None = None) -> Study:
    """`folder` holds the other files of a set. By default it is the source's own."""
    with naming(source.place):
        check_size(len(source.data))
        folder = folder or folder_on_disk(source.path.parent)
        if source.companions:
            folder = folder.only(source.companions)
        draft = _draft(source, details, basis, folder)
        return _assemble(draft, basis)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the name of a file before the place in an error."""
    try:
        yield
    except InputError as error:
        raise error.within(place) from None


def media_type_of(source: Source) -> str | None:
    """The media type under which the service takes these bytes. None for night JSON or a lab's file."""
    if _is_hl7(source):
        return HL7_V2
    if not _is_json(source) and _xml_root(source.data):
        return FHIR_XML
    return FHIR_JSON if _is_json(source) and FHIR_MARK in json_text(source.data) else None


def _is_hl7(source: Source) -> bool:
    return source.path.suffix.lower() == ".hl7" or bool(_HL7_START.match(source.data))


def _is_json(source: Source) -> bool:
    named = source.path.suffix.lower() in JSON_SUFFIXES
    return named or source.data.lstrip(BEFORE_TEXT).startswith(b"{")


def _draft(source: Source, details: Details, basis: Basis, folder: Folder) -> Draft:
    path, data = source.path, source.data
    if source.mapped:
        return draft_lab_file(source.mapped, path.name, details, labels(basis), folder)
    if not data.strip():
        raise MalformedError("the file is empty")
    if _is_hl7(source):
        return _draft_hl7(data, details, basis)
    is_json = _is_json(source)
    if not is_json and not _xml_root(data):
        return draft_lab_file(data, path.name, details, labels(basis), folder)
    text = fhir_text(data, FHIR_JSON if is_json else FHIR_XML)
    if FHIR_MARK in text:
        draft = draft_bundle(text, code_map(basis))
        draft.recordings = draft.recordings or [RecordingDraft(place=-1)]
        # A Bundle has its own times.
        details = replace(details, start=None, time_zone=None, recording_hours=None)
    else:
        draft = draft_night(text, has_hypnodensity=bool(details.hypnodensity))
        # Neither a night's id nor its file's name is an accession number.
        draft.identifier = None if details.study_id else draft.identifier or Identifier("", source.name)
    apply_details(draft, details)
    return draft


def _draft_hl7(data: bytes, details: Details, basis: Basis) -> Draft:
    from sleepbounds import hl7

    site = hl7_site(basis)
    site = replace(site, time_zone=getattr(details.time_zone, "key", site.time_zone))
    recording_s = details.recording_hours and details.recording_hours * 3600
    draft = hl7.draft_message(data, site, details.study_type, recording_s)
    apply_details(draft, details)
    return draft


def _assemble(draft: Draft, basis: Basis) -> Study:
    if draft.problem_list_complete is None:
        draft.problem_list_complete = basis.site.problem_list_complete
    draft.score_window = ScoreWindow(basis.site.score_months_before, basis.site.score_days_after)
    return assemble(draft)


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"over the limit of {MAX_BYTES >> 20} MiB")


def fhir_text(body: bytes, media_type: str) -> str:
    """A resource in either format, as JSON."""
    if media_type != FHIR_XML:
        return json_text(body)
    from sleepbounds.fhir.xml import to_json

    return json_text(to_json(body))


def _xml_root(data: bytes) -> str | None:
    from sleepbounds.fhir.xml import root_of

    return root_of(data)


def json_text(data: bytes) -> str:
    try:
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        check_json_strings(data)
        text = _narrowed(data).decode()
    except UnicodeError as error:
        raise MalformedError(f"not valid JSON: {error}") from None
    check_json(text)
    return text


def _narrowed(data: bytes) -> bytes:
    """Escape what is not ASCII in a large body. One emoji would make Python take four bytes a character."""
    if len(data) < _LARGE_BYTES or not 0 < len(data.translate(None, _ASCII)) <= _MOST_ESCAPED_BYTES:
        return data
    return _NOT_ASCII.sub(lambda run: json.dumps(run[0].decode())[1:-1].encode(), data)
