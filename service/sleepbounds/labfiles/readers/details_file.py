"""A file of details beside an export: a line for each option of the command line, as `patient: 1001`."""

import re
from typing import Any

from msgspec.structs import replace

from sleepbounds.errors import InputError, MalformedError, quoted
from sleepbounds.labfiles.detail_table import DETAILS
from sleepbounds.labfiles.details import Details
from sleepbounds.tabular.text import decode

_NAME = re.compile(r"(.+)\.details(?:\.txt)?", re.IGNORECASE)
_LINE = re.compile(r"([\w -]*[\w-])\s*[:=\t]\s*(.*)")
_KEY = re.compile(r"[^\s#;,\"']+( [^\s#;,\"']+)*")


def described_by(name: str) -> str | None:
    """The name or stem of the export that this file describes. None if it is no file of details."""
    found = _NAME.fullmatch(name)
    return found[1] if found else None


def read_details(data: bytes, defaults: Details) -> Details:
    """What the file says goes before `defaults`. A line with no value says nothing."""
    details, said = defaults, dict[str, Any]()
    for number, line in enumerate(map(str.strip, decode(data).splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        try:
            said |= _read_line(line, said)
            details = replace(defaults, **said)
        except ValueError as error:
            cause = error.cause if isinstance(error, InputError) else error
            raise MalformedError(f"{quoted(line)}: {cause}", f"line {number}") from None
    return details


def _read_line(line: str, said: dict[str, Any]) -> dict[str, Any]:
    found = _LINE.fullmatch(line)
    option = re.sub(r"[ _]+", "-", found[1].lower()).lstrip("-") if found else None
    if not found or option not in DETAILS:
        raise ValueError(f"write NAME: VALUE, where the name is one of {', '.join(DETAILS)}")
    detail = DETAILS[option]
    if not (text := found[2].strip('"')):
        return {}
    if option in ("patient", "study-id") and not _KEY.fullmatch(text):  # or a comment would be part of it
        raise ValueError("write it as one number or id, with nothing after it")
    field, value = detail.field, detail.read(text.split(",") if detail.repeats else [text])
    if detail.repeats:
        return {field: value | said.get(field, frozenset())}
    if said.get(field, value) != value:
        raise ValueError("an earlier line says otherwise")
    return {field: value}
