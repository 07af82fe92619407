"""Segments from values. Every value is escaped here, so text stays text in whatever field it is put."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from datetime import date, datetime

from sleepbounds.hl7.parsing import NULL

VERSION = "2.5.1"
APPLICATION = "SLEEPBOUNDS"
OWN_CODES = "99SLB"
"""What the project's code system is called in a coded field."""
CONCLUSION = "conclusion"
"""The code of the first OBX of our own results, by which the reader recognises one."""

_LINE_WIDTH = 120
_ESCAPES = str.maketrans({"\\": "\\E\\", "|": "\\F\\", "^": "\\S\\", "&": "\\T\\", "~": "\\R\\"})
# Any of these could end a segment or a frame at some receiver.
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


class Encoded(str):
    """A field that is already in HL7's encoding."""


Value = str | tuple[str | tuple[str, ...], ...]
"""Text, or components, each of which is text or subcomponents."""


def encode(value: Value, separator: str = "^") -> str:
    if isinstance(value, Encoded):
        return value
    if isinstance(value, tuple):
        return separator.join(encode(part, "&") for part in value).rstrip(separator)
    text = _CONTROL.sub(" ", value).translate(_ESCAPES)
    return "\\X22\\\\X22\\" if text == NULL else text  # two bare quotes would delete the receiver's value


def repeated(values: Iterable[Value]) -> Encoded:
    return Encoded("~".join(map(encode, values)))


def formatted(text: str) -> Encoded:
    """For the type FT, the only one that has line breaks."""
    return Encoded("\\.br\\".join(map(encode, text.splitlines())))


def text_lines(text: str) -> Encoded:
    """For the type TX: a repetition for each line, and lines short enough for a receiver that limits them."""
    wrapped = (textwrap.wrap(line, _LINE_WIDTH, break_on_hyphens=False) for line in text.splitlines())
    return repeated(line for lines in wrapped for line in lines or [""])


def timestamp(moment: datetime | date | None) -> str:
    if moment is None:
        return ""
    day = f"{moment.year:04}{moment:%m%d}"
    return day + f"{moment:%H%M%S%z}"[:11] if isinstance(moment, datetime) else day


def segment(name: str, fields: Mapping[int, Value]) -> str:
    """`fields` is keyed by the fields' numbers in the standard."""
    start, first = (f"{name}|^~\\&", 3) if name == "MSH" else (name, 1)
    return "|".join([start, *(encode(fields.get(n, "")) for n in range(first, max(fields) + 1))]).rstrip("|")


def message(header: Mapping[int, Value], segments: Iterable[str]) -> bytes:
    """ASCII where that is enough, which every receiver takes; otherwise UTF-8, named in MSH-18."""
    body = "".join(f"{each}\r" for each in segments)
    charset = "" if (segment("MSH", header) + body).isascii() else "UNICODE UTF-8"
    return f"{segment('MSH', {**header, 18: charset})}\r{body}".encode(errors="replace")
