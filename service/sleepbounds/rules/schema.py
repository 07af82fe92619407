"""The keys of a rule file, and messages that say where a file breaks them."""

import re
from datetime import date
from enum import Enum
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from sleepbounds.errors import SettingsError, cause_and_path, quoted
from sleepbounds.rules.limits import Ends
from sleepbounds.rules.patient_criteria import AgeGroup, Fact
from sleepbounds.rules.rule import Policy, Rounding, Sourcing
from sleepbounds.study import MEASURE_NAMES, Condition, Measure

Table = dict[str, Any]
Text = Annotated[str, Meta(min_length=1)]
Spec = TypeVar("Spec", bound=Struct)


class MeasureSpec(Ends, frozen=True, forbid_unknown_fields=True):
    text: Text
    measure: str
    point_estimate_only: bool = False
    otherwise_needs: Text | None = None


class EventsSpec(Ends, frozen=True, forbid_unknown_fields=True):
    text: Text
    events: str


class FactSpec(Ends, frozen=True, forbid_unknown_fields=True):
    text: Text
    fact: Fact


class AgeGroupSpec(Struct, frozen=True, forbid_unknown_fields=True):
    text: Text
    age_group: AgeGroup


class ConditionsSpec(Struct, frozen=True, forbid_unknown_fields=True):
    text: Text
    conditions: tuple[Condition, ...] = ()
    history_of: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        if not self.conditions and not self.history_of:
            raise ValueError("lists no condition")


class OtherReadingSpec(Struct, frozen=True, forbid_unknown_fields=True):
    text: Text
    rounding: Rounding | None = None
    criteria: dict[str, Table] = {}


class RuleSpec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    id: str
    version: Text
    title: Text
    source: Text
    sourcing: Sourcing
    choices: tuple[Text, ...] = ()
    in_force_from: date = date.min
    in_force_until: date = date.max
    replaces: tuple[Text, ...] = ()
    payer: bool = False
    policy: Policy
    rounding: Rounding = Rounding.NONE
    patients: Literal["adults", "children", "all"]
    study_types: Annotated[tuple[Literal["psg", "home-test"], ...], Meta(min_length=1)]
    not_documented: tuple[Text, ...] = ()
    eligible: Table
    criteria: Table
    other_readings: tuple[OtherReadingSpec, ...] = ()

    def __post_init__(self) -> None:
        # It becomes a code, a query parameter, and the end of a FHIR id, which has 64 characters.
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,25}", self.id):
            raise SettingsError("must be up to 26 lower-case letters, digits and hyphens", "id")
        if self.in_force_until < self.in_force_from:
            raise SettingsError("lies before in_force_from", "in_force_until")


_MEASURES = {measure.value: measure for measure in MEASURE_NAMES}
_VALUES: dict[str, type[Enum]] = {
    "sourcing": Sourcing,
    "policy": Policy,
    "rounding": Rounding,
    "fact": Fact,
    "age_group": AgeGroup,
    "conditions": Condition,
    "history_of": Condition,
}


def convert(table: object, spec: type[Spec], place: str = "") -> Spec:
    try:
        return msgspec.convert(table, spec)
    except msgspec.ValidationError as error:
        if isinstance(error.__cause__, SettingsError):
            raise error.__cause__ from None
        cause, path = cause_and_path(error)
        path = path.lstrip(".")
        if cause.startswith("Invalid enum") and (values := _VALUES.get(path.partition("[")[0])):
            cause += f"; choose from {', '.join(each.value for each in values)}"
        raise SettingsError(cause, ".".join(filter(None, (place, path))) or None) from None


def measure_named(name: str, place: str) -> Measure:
    if name not in _MEASURES:
        raise SettingsError(f"unknown measure {quoted(name)}; choose from {', '.join(_MEASURES)}", place)
    return _MEASURES[name]
