"""What a format's reader delivers: labelled spans of time, and what the file says of the recording."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, time
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from sleepbounds.errors import TooLargeError
from sleepbounds.study import EventKind, HypopneaRule, Patient, StudyType
from sleepbounds.study.patient_key import patient_named

MAX_SPANS = 200_000
USUAL_EPOCH_S = 30.0
_LONGEST_LABEL = 200
_CIPHERTEXT = re.compile(r"[A-Za-z0-9+/]{10,}==?")
_Value = TypeVar("_Value")

When = float | time | datetime
"""Seconds since the recording began, a clock time, or a date and time."""


class Listed(Enum):
    """The section of the file that a span comes from. An unknown stage or breathing label is refused."""

    STAGES = auto()
    BREATHING = auto()
    POSITIONS = auto()
    OTHER = auto()
    """A section that no index draws on, such as the heart's."""


class Span(NamedTuple):
    label: str
    onset: When
    duration_s: float | None
    place: int
    end: When | None = None
    desaturation: float | None = None
    arousal: bool | None = None
    listed: Listed | None = None
    lowest_spo2: float | None = None


def line(place: int) -> str:
    """Empty for the file as a whole, whose name the caller adds."""
    return f"line {place}" if place >= 0 else ""


@dataclass(slots=True)
class Export:
    locate: Callable[[int], str] = line
    spans: list[Span] = field(default_factory=list)
    started: datetime | time | None = None
    length_s: float | None = None
    epoch_s: float | None = None
    study_id: str | None = None
    patient: Patient | None = None
    birth_date: date | None = None
    name: str = ""
    """The patient's name as the file writes it. It is used only to check a name that the user gives."""
    study_type: StudyType | None = None
    hypopnea_rule: HypopneaRule | None = None
    used_by_nsrr: bool = False
    """Whether both labs and the NSRR publish in this format, so that the hypopnea rule is in doubt."""
    stamped_at_end: bool = False
    scored: set[EventKind] = field(default_factory=set)
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, span: Span) -> None:
        if len(self.spans) == MAX_SPANS:
            raise TooLargeError(f"more than {MAX_SPANS:,} events and epochs", self.locate(span.place))
        if len(span.label) > _LONGEST_LABEL:
            span = span._replace(label=span.label[:_LONGEST_LABEL])
        self.spans.append(span)

    def unreadable(self, what: str) -> None:
        self.skipped[what, "unreadable, so it is unknown"] += 1

    def optional(self, what: str, read: Callable[[], _Value | None]) -> _Value | None:
        """Read something that no index needs. If that fails it is unknown, and the ledger says so."""
        try:
            return read()
        except ValueError:
            self.unreadable(what)
            return None

    def name_patient(self, record_number: str, family_name: str = "", given_name: str = "") -> None:
        if _CIPHERTEXT.fullmatch(record_number):
            self.unreadable("patient id")
            return
        self.name = ", ".join(filter(None, (family_name, given_name)))
        if record_number:
            patient = patient_named(f"|{record_number}")
            self.patient = replace(patient, family_name=family_name or None, given_name=given_name or None)


def fall_between(before: float | None, lowest: float | None) -> float | None:
    """The fall in SpO2, or None if a reading is missing or implausible. An oximeter that is off reads 0."""
    if before and lowest and lowest <= before <= 100:
        return before - lowest
    return None
