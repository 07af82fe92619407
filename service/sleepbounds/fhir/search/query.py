"""FHIR search parameters as values. What is not understood is refused, so a slip never widens a search."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, time, timedelta
from enum import StrEnum
from typing import Any, NamedTuple

from msgspec import Struct

from sleepbounds.errors import InputError, MalformedError, quoted
from sleepbounds.fhir import times
from sleepbounds.fhir.submission.references import key_of
from sleepbounds.study import Link

DEFAULT_COUNT = 50
MAX_COUNT = 200
MAX_VALUES = 100
CURSOR = "_cursor"

RESULT_PARAMETERS = {
    "_count": f"Matches on a page: {DEFAULT_COUNT} by default, at most {MAX_COUNT}, or 0 for the total alone",
    "_total": "`accurate` asks for the total",
    "_summary": "`count` asks for the total alone",
    "_sort": "The order, reversed by a leading `-`",
    CURSOR: "As in the `next` link",
}
# `_totalMethod` is what fhirpy sends to ask for a count.
_WITHOUT_EFFECT = ("_format", "_pretty", "_totalMethod")

_TIME_OF_DAY = re.compile(r"(.{10}T\d\d:\d\d)(:\d\d(?:\.(\d{1,6}))?)?(Z|[+-]\d\d:\d\d)?")


class Token(NamedTuple):
    """A `system|code` value. None matches anything, and an empty system matches codes that have none."""

    system: str | None
    code: str | None

    def admits(self, system: str, code: str) -> bool:
        return self.system in (None, system) and self.code in (None, code)


class BareNumber(NamedTuple):
    """A record number with no word on its system. It is searched for only if one person has it."""

    value: str


class Prefix(StrEnum):
    EQ = "eq"
    NE = "ne"
    GT = "gt"
    LT = "lt"
    GE = "ge"
    LE = "le"
    SA = "sa"
    EB = "eb"


class DateTest(NamedTuple):
    """`first` and `last` are the ends of all the time that the value names, such as a month or a second."""

    prefix: Prefix
    first: datetime
    last: datetime


class Kind(NamedTuple):
    """A type of parameter: its name in FHIR, and how one value is read."""

    type: str
    parse: Callable[[str], Any]


class Parameter(NamedTuple):
    kind: Kind
    documentation: str


class Criterion(NamedTuple):
    name: str
    any_of: tuple[Any, ...]


class Search(Struct, frozen=True):
    """All the criteria must hold."""

    criteria: tuple[Criterion, ...] = ()
    count: int = DEFAULT_COUNT
    wants_total: bool = False
    sort: str | None = None
    cursor: str | None = None
    """Where the page before this one ended."""

    def values_of(self, *names: str) -> list[Any]:
        return [value for each in self.criteria if each.name in names for value in each.any_of]


def parse_search(
    pairs: Iterable[tuple[str, str]], parameters: Mapping[str, Parameter], sorts: tuple[str, ...] = ()
) -> Search:
    """A repeated parameter is an AND, and a comma an OR. `parameters` may name one with its modifier."""
    criteria, controls, values = [], dict[str, str](), 0
    for name, text in pairs:
        if name in RESULT_PARAMETERS:
            if controls.setdefault(name, text) != text:
                raise MalformedError("it is given twice, and differs", name)
        elif name in parameters:
            values += 1 + text.count(",")
            if values > MAX_VALUES:
                raise MalformedError(f"a search takes at most {MAX_VALUES} values", name)
            criteria.append(Criterion(name, _any_of(name, text, parameters[name].kind)))
        elif name not in _WITHOUT_EFFECT:
            known = ", ".join([*parameters, *RESULT_PARAMETERS])
            raise MalformedError(f"unknown search parameter {quoted(name)}; the parameters are {known}")
    only_total = _one_of(controls, "_summary", ("false", "count")) == "count"
    count = 0 if only_total else _count(controls.get("_count", str(DEFAULT_COUNT)))
    total = _one_of(controls, "_total", ("none", "estimated", "accurate"))
    wants_total = count == 0 or total in ("estimated", "accurate")
    return Search(
        tuple(criteria), count, wants_total, _one_of(controls, "_sort", sorts), controls.get(CURSOR)
    )


def _one_of(controls: Mapping[str, str], name: str, choices: tuple[str, ...]) -> str | None:
    if name in controls and controls[name] not in choices:
        raise MalformedError(f"{quoted(controls[name])} is none of: {', '.join(choices)}", name)
    return controls.get(name)


def _count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise MalformedError(f"{quoted(text)} is not a whole number", "_count")
    return min(int(text), MAX_COUNT)


def _any_of(name: str, text: str, kind: Kind) -> tuple[Any, ...]:
    values = _split(text, ",")
    if "\0" in text or not all(value.strip() for value in values):
        raise MalformedError("a value is empty, or holds a NUL character", name)
    try:
        return tuple(map(kind.parse, values))
    except InputError as error:
        raise MalformedError(error.cause, name) from None


def _split(text: str, separator: str) -> list[str]:
    """Split at each separator that no backslash escapes."""
    cuts = [found.start() for found in re.finditer(r"\\.|[,|]", text) if found[0] == separator]
    return [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _unescaped(text: str) -> str:
    return re.sub(r"\\([\\,|$])", r"\1", text)


def _token(text: str) -> Token:
    match [_unescaped(part) for part in _split(text, "|")]:
        case [code]:
            return Token(None, code)
        case [system, code] if system or code:
            return Token(system, code or None)
    raise MalformedError(f"{quoted(text)} is not a code or system|code")


def _identifier(text: str) -> str | BareNumber:
    system, value = _token(text)
    if value is None:
        raise MalformedError(f"{quoted(text)} is not a value or system|value")
    return BareNumber(value) if system is None else f"{system}|{value}"


def reference_to(*types: str) -> Kind:
    """Reads an id, `Type/id` or a URL that ends so, as `Type/id`. A bare id is of the first type."""

    def parse(text: str) -> str:
        text = _unescaped(text)
        key = key_of(Link(text if "/" in text or text.startswith("urn:") else f"{types[0]}/{text}"))
        if not re.fullmatch(rf"({'|'.join(types)})/[^/?#|]+|urn:.+", key):
            raise MalformedError(f"{quoted(text)} is not an id, {types[0]}/id or a URL that ends so")
        return key

    return Kind("reference", parse)


def _date(text: str) -> DateTest:
    prefix, moment = (text[:2], text[2:]) if text[:2] in tuple(Prefix) else (Prefix.EQ, text)
    try:
        # A `+` that was not escaped arrives as a space.
        first, last = _span(moment.replace(" ", "+"))
    except (ValueError, OverflowError):
        raise MalformedError(
            f"{quoted(text)} is not a date such as 2026-03-07 or ge2026-03-07T22:00:00-05:00; "
            f"the prefixes are {', '.join(Prefix)}"
        ) from None
    return DateTest(Prefix(prefix), first, last)


def _span(text: str) -> tuple[datetime, datetime]:
    """The first and the last moment that a date or time stands for. With no offset it is read as UTC."""
    found = _TIME_OF_DAY.fullmatch(text)
    if found is None:
        if times.has_time_of_day(text):
            raise ValueError(text)
        first_day, last_day = times.days(text, "date")
        return datetime.combine(first_day, time.min, UTC), datetime.combine(last_day, time.max, UTC)
    minute, seconds, decimals, zone = found.groups("")
    first = datetime.fromisoformat(minute + seconds + (zone or "Z")).astimezone(UTC)
    length = timedelta(seconds=10 ** -len(decimals) if seconds else 60)
    return first, first + length - timedelta.resolution


TOKEN = Kind("token", _token)
DATE = Kind("date", _date)
URI = Kind("uri", _unescaped)
PATIENT = reference_to("Patient")
IDENTIFIER = Kind("reference", _identifier)

PATIENT_PARAMETERS = {
    "patient": Parameter(PATIENT, "An id, `Patient/id`, or a URL that ends so"),
    "patient:Patient": Parameter(PATIENT, "As `patient`"),
    "patient:identifier": Parameter(IDENTIFIER, "A record number, as `system|value` or alone"),
}
"""Each value is read as the key that a patient is known by, or as a `BareNumber`."""


def keys_among(values: Iterable[str | BareNumber]) -> list[str]:
    return [each for each in values if isinstance(each, str)]
