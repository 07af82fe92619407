"""Files as sources: the bytes of one study each, and the format that they are in."""

import io
import json
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sleepbounds.errors import InputError, MalformedError, TooLargeError
from sleepbounds.fhir.elements import FHIR_JSON, FHIR_XML
from sleepbounds.ingest.text import json_text, xml_root
from sleepbounds.labfiles import companions_in, folder_on_disk, nights_in
from sleepbounds.study.limits import MAX_BLANK_LINES, MAX_BYTES
from sleepbounds.tabular.text import BEFORE_TEXT

HL7_V2 = "x-application/hl7-v2+er7"
FHIR_MARK = '"resourceType"'
_JSON_LINES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *_JSON_LINES)
_HL7_START = re.compile(rb"[\xef\xbb\xbf\s]{0,999}(MSH|FHS|BHS)[^\w\s]{5}")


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
        """The name of a night that has no id of its own."""
        return f"{self.path.stem}-{self.line}" if self.line else self.path.stem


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


class SourceFinder:
    """Gives sources with their companions, so that a folder of Domino nights is searched only once."""

    def __init__(self) -> None:
        self._companions: dict[Path, dict[str, frozenset[str]]] = {}

    def sources_in(self, path: Path) -> Iterator[Source]:
        return (replace(source, companions=self._companions_of(source.path)) for source in sources_in(path))

    def _companions_of(self, path: Path) -> frozenset[str] | None:
        if path.suffix.lower() == ".txt" and path.parent not in self._companions:
            self._companions[path.parent] = {}
            with suppress(InputError):  # a file that cannot be read is reported in its turn
                self._companions[path.parent] = companions_in(folder_on_disk(path.parent))
        return self._companions.get(path.parent, {}).get(path.name)


def media_type_of(source: Source) -> str | None:
    """The media type under which the service takes these bytes. None for night JSON or a lab's file."""
    if is_hl7(source):
        return HL7_V2
    if not is_json(source) and xml_root(source.data):
        return FHIR_XML
    return FHIR_JSON if is_json(source) and FHIR_MARK in json_text(source.data) else None


def is_hl7(source: Source) -> bool:
    return source.path.suffix.lower() == ".hl7" or bool(_HL7_START.match(source.data))


def is_json(source: Source) -> bool:
    named = source.path.suffix.lower() in JSON_SUFFIXES
    return named or source.data.lstrip(BEFORE_TEXT).startswith(b"{")


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the name of a file before the place in an error."""
    try:
        yield
    except InputError as error:
        raise error.within(place) from None


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLargeError(f"over the limit of {MAX_BYTES >> 20} MiB")
