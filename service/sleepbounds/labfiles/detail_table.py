"""The details that a lab's file can be given, as a person writes them.

The command line's options, the lines of a file of details and the upload form's fields all come from here.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, time
from enum import StrEnum
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sleepbounds.labfiles.details import StampedAt
from sleepbounds.study import Condition, EventKind, HypopneaRule, StudyType
from sleepbounds.study.limits import (
    LONGEST_EPOCH_S,
    MAX_BODY_MASS_INDEX,
    MAX_EPWORTH,
    MAX_RECORDING_HOURS,
    MIN_BODY_MASS_INDEX,
)
from sleepbounds.tabular.spelling import DateOrder, parse_moment

# A decimal comma takes at most two digits, since three could be thousands.
_NUMBER = re.compile(r"[0-9]{1,9}(\.[0-9]*|,[0-9]{1,2})?|\.[0-9]+")
_YES_OR_NO = {"yes": True, "true": True, "no": False, "false": False}


class Detail(NamedTuple):
    name: str
    field: str
    """The field of `Details` that it fills."""
    label: str
    parse: Callable[[str], Any]
    """Raises ValueError with words for the person who typed."""
    hint: str = ""
    choices: tuple[str, ...] = ()
    repeats: bool = False

    @property
    def is_flag(self) -> bool:
        return self.parse is _yes_or_no

    def read(self, texts: Iterable[str]) -> Any:
        values = [self.parse(text.strip()) for text in texts]
        return frozenset(values) if self.repeats else values[0]


def _one_of(choices: dict[str, Any]) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if text.lower() not in choices:
            raise ValueError(f"write one of {', '.join(choices)}")
        return choices[text.lower()]

    return parse


_yes_or_no = _one_of(_YES_OR_NO)


def _choice(
    name: str, field: str, label: str, kind: type[StrEnum], hint: str = "", repeats: bool = False
) -> Detail:
    choices = {each.value: each for each in kind}
    return Detail(name, field, label, _one_of(choices), hint, tuple(choices), repeats)


def _number(low: float, high: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not (_NUMBER.fullmatch(text) and low <= (value := float(text.replace(",", "."))) <= high):
            raise ValueError(f"write a number from {low:g} to {high:g}")
        return value

    return parse


def _epworth(text: str) -> int:
    if not (re.fullmatch("[0-9]{1,9}", text) and int(text) <= MAX_EPWORTH):
        raise ValueError(f"write a whole number from 0 to {MAX_EPWORTH}")
    return int(text)


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ValueError("write it as 1970-06-30") from None


def _start(text: str) -> datetime | time:
    with suppress(ValueError):
        if isinstance(start := parse_moment(text), datetime | time):
            return start
    raise ValueError("write it as 2026-03-01T22:30:00-05:00, or as 22:30:00")


def _pap_start(text: str) -> float | time | datetime:
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return _start(text)
    raise ValueError("write it as seconds, such as 9000, or as a clock time, such as 01:30")


def _zone(text: str) -> ZoneInfo:
    try:
        return ZoneInfo(text)
    except (ZoneInfoNotFoundError, OSError, ValueError):
        raise ValueError("name a zone such as America/New_York") from None


_ALL = (
    Detail("patient", "patient", "Patient", str, "A record number, SYSTEM|VALUE or Patient/ID"),
    Detail("patient-name", "patient_name", "Name", str, "As Family, Given"),
    Detail("study-id", "study_id", "Accession number", str, "Alone, or as SYSTEM|VALUE"),
    Detail("birth-date", "birth_date", "Birth date", _day, "As 1970-06-30"),
    Detail("epworth", "epworth", "Epworth score", _epworth, f"0 to {MAX_EPWORTH}"),
    Detail(
        "bmi",
        "body_mass_index",
        "Body mass index",
        _number(MIN_BODY_MASS_INDEX, MAX_BODY_MASS_INDEX),
        "In kg/m²",
    ),
    _choice(
        "condition", "conditions", "Symptoms and conditions", Condition, "Known to be present", repeats=True
    ),
    Detail(
        "problem-list-complete",
        "problem_list_complete",
        "The problem list is complete",
        _yes_or_no,
        "No other condition is present",
    ),
    _choice("hypopnea-rule", "hypopnea_rule", "Hypopnea rule", HypopneaRule),
    _choice("study-type", "study_type", "Type of study", StudyType),
    _choice(
        "scored",
        "scored",
        "Also looked for",
        EventKind,
        "What was scored although the file has none",
        repeats=True,
    ),
    Detail(
        "recording-hours",
        "recording_hours",
        "Length of the recording",
        _number(0.01, MAX_RECORDING_HOURS),
        "Hours, for a home test",
    ),
    Detail("pap-start", "pap_start", "Start of PAP", _pap_start, "On a split night: as 01:30, or in seconds"),
    Detail("start", "start", "Start of the recording", _start, "As 2026-03-01 22:30:00"),
    Detail("time-zone", "time_zone", "Time zone", _zone, "As America/New_York"),
    _choice("date-order", "date_order", "Order of dates", DateOrder),
    _choice("stamped-at", "stamped_at", "What an event's time marks", StampedAt),
    Detail(
        "epoch-seconds",
        "epoch_s",
        "Epoch length",
        _number(1, LONGEST_EPOCH_S),
        "Seconds, if the stages have no length",
    ),
)
DETAILS = {each.name: each for each in _ALL}
