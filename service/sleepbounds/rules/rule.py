"""A rule, ready to be applied."""

from collections.abc import Mapping
from datetime import date
from enum import StrEnum
from functools import cached_property
from typing import Annotated

from msgspec import Meta, Struct

from sleepbounds.rules.patient_criteria import (
    AgeGroupCriterion,
    ConditionsCriterion,
    FactCriterion,
    NoneOfCriterion,
)
from sleepbounds.rules.study_criteria import EventsCriterion, MeasureCriterion, TreatedCriterion
from sleepbounds.rules.truth import Group, View
from sleepbounds.study import Measure, Rate, StudyType

Criterion = (
    MeasureCriterion
    | EventsCriterion
    | TreatedCriterion
    | FactCriterion
    | AgeGroupCriterion
    | ConditionsCriterion
    | NoneOfCriterion
)
Text = Annotated[str, Meta(min_length=1)]


class Policy(StrEnum):
    """How a verdict treats the interval."""

    STANDARD = "standard"
    INCLUSIVE = "inclusive"
    EXCLUSIVE = "exclusive"

    @cached_property
    def view(self) -> View:
        return View[self.name]


POLICIES = tuple(Policy)
"""Iterating over an enum is ten times slower than over a tuple, and every verdict does it."""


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
    """The criteria that differ under this reading, keyed by their position in the rule."""


class RuleHeader(Struct, frozen=True, kw_only=True):
    """The keys of a rule file that a `Rule` keeps exactly as they were written."""

    id: str
    version: Text
    title: Text
    source: Text
    sourcing: Sourcing
    choices: tuple[Text, ...] = ()
    """What the file's author decided where the source is silent."""
    in_force_from: date = date.min
    in_force_until: date = date.max
    """The last day on which the rule is in force."""
    replaces: tuple[Text, ...] = ()
    about: Text = "sleep-apnea"
    """Rules about the same thing answer the same question, so a conclusion says when they disagree."""
    payer: bool = False
    policy: Policy = Policy.STANDARD
    rounding: Rounding = Rounding.NONE
    not_documented: tuple[Text, ...] = ()


class Rule(RuleHeader, frozen=True, eq=False, kw_only=True):
    patients: AgeGroupCriterion | None
    study_types: tuple[StudyType, ...]
    index: Rate | None
    """The rate that leads a result in which this rule is the headline."""
    only_if_scored: tuple[Measure, ...]
    criteria: tuple[Criterion, ...]
    logic: Group
    formula: str
    """`logic` in words."""
    other_readings: tuple[OtherReading, ...]
    measures: frozenset[Measure]
    """The measures that the criteria and the notes need from the evidence."""
    treated_measures: frozenset[Measure]
    """Those that they need from the time on therapy. If there are any, the rule needs such time."""
    thresholds: Mapping[Measure, tuple[float, ...]]
    """The limits on each rate or share. A printed number is never rounded onto or across one."""
    file_name: str
    file_text: str

    @property
    def unverified(self) -> bool:
        return self.sourcing is Sourcing.UNVERIFIED

    @property
    def cited(self) -> str:
        """The title, for a sentence or a heading that is read without the notes."""
        return f"{self.title} (unverified rule)" if self.unverified else self.title

    def in_force_on(self, day: date) -> bool:
        return self.in_force_from <= day <= self.in_force_until

    @property
    def dates(self) -> str:
        """The dates in force, in words."""
        start = f"from {self.in_force_from}" if self.in_force_from > date.min else ""
        end = f"until {self.in_force_until}" if self.in_force_until < date.max else ""
        return f"{start} {end}".strip() or "no dates given"
