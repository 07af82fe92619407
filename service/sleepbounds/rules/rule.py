"""A rule, ready to be applied."""

from collections.abc import Mapping
from datetime import date
from enum import StrEnum

from msgspec import Struct

from sleepbounds.rules.patient_criteria import AgeGroupCriterion, ConditionsCriterion, FactCriterion
from sleepbounds.rules.study_criteria import EventsCriterion, MeasureCriterion
from sleepbounds.rules.truth import Group
from sleepbounds.study import Measure, StudyType

Criterion = MeasureCriterion | EventsCriterion | FactCriterion | AgeGroupCriterion | ConditionsCriterion


class Policy(StrEnum):
    """How a verdict treats the interval."""

    STANDARD = "standard"
    INCLUSIVE = "inclusive"
    EXCLUSIVE = "exclusive"


class Sourcing(StrEnum):
    PRIMARY = "primary"
    SECONDARY = "secondary"
    UNVERIFIED = "unverified"


class Rounding(StrEnum):
    NONE = "none"
    HALF_UP = "half-up"


class OtherReading(Struct, frozen=True):
    """Another way to read the source. It decides nothing, and is mentioned where it would differ."""

    text: str
    changed: Mapping[int, Criterion]
    """By place in the rule's criteria."""


class Rule(Struct, frozen=True, eq=False, kw_only=True):
    id: str
    version: str
    title: str
    source: str
    sourcing: Sourcing
    choices: tuple[str, ...]
    """What was decided where the source is silent."""
    in_force_from: date
    in_force_until: date
    """The first and the last day; `date.min` and `date.max` where the file gives none."""
    replaces: tuple[str, ...]
    payer: bool
    policy: Policy
    rounding: Rounding
    patients: AgeGroupCriterion | None
    study_types: tuple[StudyType, ...]
    criteria: tuple[Criterion, ...]
    logic: Group
    formula: str
    """`logic` in words."""
    other_readings: tuple[OtherReading, ...]
    not_documented: tuple[str, ...]
    measures: frozenset[Measure]
    """What the evidence must hold, for the criteria and for the notes."""
    thresholds: Mapping[Measure, tuple[float, ...]]
    """For each rate or share that is judged, the values that a number in a text must not be rounded onto."""
    file_name: str
    file_text: str

    def in_force_on(self, day: date) -> bool:
        return self.in_force_from <= day <= self.in_force_until

    @property
    def dates(self) -> str:
        """The dates in force, in words."""
        start = f"from {self.in_force_from}" if self.in_force_from > date.min else ""
        end = f"until {self.in_force_until}" if self.in_force_until < date.max else ""
        return f"{start} {end}".strip() or "no dates given"
