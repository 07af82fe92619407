"""Reading one rule file: its keys, the errors that say where a file breaks them, and the resulting `Rule`."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from enum import Enum, StrEnum
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from sleepbounds.errors import SettingsError, cause_and_path, quoted
from sleepbounds.rules.limits import Ends
from sleepbounds.rules.notes import MISTAKEN_FOR_AHI_4
from sleepbounds.rules.patient_criteria import (
    AgeGroup,
    AgeGroupCriterion,
    ConditionsCriterion,
    Fact,
    FactCriterion,
    NoneOfCriterion,
)
from sleepbounds.rules.rule import Criterion, OtherReading, Policy, Rounding, Rule, RuleHeader, Sourcing, Text
from sleepbounds.rules.study_criteria import EventsCriterion, MeasureCriterion, TreatedCriterion
from sleepbounds.rules.truth import Group
from sleepbounds.study import Condition, Index, Measure, Rate, StudyType
from sleepbounds.study.measures import FRACTION, MEASURES, has_interval, is_rate

Table = dict[str, Any]
Spec = TypeVar("Spec", bound=Struct)


class StudyPart(StrEnum):
    DIAGNOSTIC = "diagnostic"
    TREATED = "treated"


class MeasureSpec(Ends, frozen=True, forbid_unknown_fields=True):
    text: Text
    measure: str
    part: StudyPart = StudyPart.DIAGNOSTIC
    point_estimate_only: bool = False
    otherwise_needs: Text | None = None


class EventsSpec(Ends, frozen=True, forbid_unknown_fields=True):
    text: Text
    events: str
    part: StudyPart = StudyPart.DIAGNOSTIC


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


class NoneOfSpec(Struct, frozen=True, forbid_unknown_fields=True):
    text: Text
    none_of: tuple[Condition, ...] = ()
    no_history_of: tuple[Condition, ...] = ()

    def __post_init__(self) -> None:
        if not self.none_of and not self.no_history_of:
            raise ValueError("lists no condition")


class OtherReadingSpec(Struct, frozen=True, forbid_unknown_fields=True):
    text: Text
    rounding: Rounding | None = None
    criteria: dict[str, Table] = {}


class RuleSpec(RuleHeader, frozen=True, kw_only=True, forbid_unknown_fields=True):
    patients: Literal["adults", "children", "all"]
    study_types: Annotated[tuple[Literal["psg", "home-test"], ...], Meta(min_length=1)]
    index: str | None = None
    only_if_scored: tuple[str, ...] = ()
    eligible: Table
    criteria: Table
    other_readings: tuple[OtherReadingSpec, ...] = ()

    def __post_init__(self) -> None:
        # The id becomes a code, a query parameter, and the end of a FHIR id of at most 64 characters.
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,25}", self.id):
            raise SettingsError("must be up to 26 lower-case letters, digits and hyphens", "id")
        if self.in_force_until < self.in_force_from:
            raise SettingsError("lies before in_force_from", "in_force_until")


_MEASURES = {measure.value: measure for measure in MEASURES}
_VALUES: dict[str, type[Enum]] = {
    "sourcing": Sourcing,
    "policy": Policy,
    "rounding": Rounding,
    "fact": Fact,
    "age_group": AgeGroup,
    "conditions": Condition,
    "history_of": Condition,
    "none_of": Condition,
    "no_history_of": Condition,
    "part": StudyPart,
}


def _convert(table: object, spec: type[Spec], place: str = "") -> Spec:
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


def _measure_named(name: str, place: str) -> Measure:
    if name not in _MEASURES:
        raise SettingsError(f"unknown measure {quoted(name)}; choose from {', '.join(_MEASURES)}", place)
    return _MEASURES[name]


def parse_rule(file_name: str, content: bytes) -> Rule:
    try:
        text = content.decode("utf-8-sig")
        return _rule(_convert(tomllib.loads(text), RuleSpec), file_name, text)
    except UnicodeDecodeError:
        raise SettingsError("not UTF-8 text; save it as UTF-8", file_name) from None
    except RecursionError:
        raise SettingsError("nested too deeply", file_name) from None
    except SettingsError as error:
        raise error.within(file_name) from None
    except ValueError as error:  # a TOMLDecodeError, or a number with thousands of digits
        raise SettingsError(f"not valid TOML: {error}", file_name) from None


def _rule(spec: RuleSpec, file_name: str, file_text: str) -> Rule:
    criteria = tuple(
        _criterion(table, spec.rounding, f"criteria.{name}") for name, table in spec.criteria.items()
    )
    logic = _logic(spec)
    readings = tuple(_other_readings(spec, criteria))
    every = (*criteria, *(criterion for reading in readings for criterion in reading.changed.values()))
    patients = None if spec.patients == "all" else AgeGroupCriterion(spec.patients, AgeGroup(spec.patients))
    required = tuple(_measure_named(name, "only_if_scored") for name in spec.only_if_scored)
    return Rule(
        **{name: getattr(spec, name) for name in RuleHeader.__struct_fields__},
        patients=patients,
        study_types=tuple(map(StudyType, spec.study_types)),
        index=_index(spec, criteria),
        only_if_scored=required,
        criteria=criteria,
        logic=logic,
        formula=str(logic),
        other_readings=readings,
        measures=_measures(every).union(required),
        treated_measures=frozenset(c.inner.measure for c in every if isinstance(c, TreatedCriterion)),
        thresholds=_thresholds(every),
        file_name=file_name,
        file_text=file_text,
    )


def _index(spec: RuleSpec, criteria: tuple[Criterion, ...]) -> Rate | None:
    """The rule's own rate: the one that the file names, or else the first that a criterion judges."""
    judged = (each.measure for each in criteria if isinstance(each, MeasureCriterion))
    rates = [each for each in judged if is_rate(each) and spec.index in (None, each)]
    if spec.index and not rates:
        raise SettingsError("must be a rate that one of the criteria judges", "index")
    return rates[0] if rates else None


def _criterion(table: object, rounding: Rounding, place: str) -> Criterion:
    match table:
        case {"measure": _}:
            measure = _convert(table, MeasureSpec, place)
            return _on(measure.part, _measure_criterion(measure, rounding, place))
        case {"events": _}:
            events = _convert(table, EventsSpec, place)
            if not has_interval(counted := _measure_named(events.events, place)):
                raise SettingsError(f"{counted} counts no events; judge it with `measure`", place)
            return _on(events.part, EventsCriterion(events.text, counted, events.limits()))
        case {"fact": _}:
            fact = _convert(table, FactSpec, place)
            return FactCriterion(fact.text, fact.fact, fact.limits())
        case {"age_group": _}:
            age = _convert(table, AgeGroupSpec, place)
            return AgeGroupCriterion(age.text, age.age_group)
        case {"conditions": _} | {"history_of": _}:
            spec = _convert(table, ConditionsSpec, place)
            return _any_of(spec.text, spec.conditions, spec.history_of)
        case {"none_of": _} | {"no_history_of": _}:
            none = _convert(table, NoneOfSpec, place)
            return NoneOfCriterion(none.text, _any_of(none.text, none.none_of, none.no_history_of))
    kinds = "measure, events, fact, age_group, conditions, history_of, none_of or no_history_of"
    raise SettingsError(f"needs one of {kinds}", place)


def _on(part: StudyPart, criterion: MeasureCriterion | EventsCriterion) -> Criterion:
    return TreatedCriterion(criterion.text, criterion) if part is StudyPart.TREATED else criterion


def _any_of(text: str, current: Iterable[Condition], ever: Iterable[Condition]) -> ConditionsCriterion:
    history = frozenset(ever)
    return ConditionsCriterion(text, history.union(current), history)


def _measure_criterion(spec: MeasureSpec, rounding: Rounding, place: str) -> MeasureCriterion:
    measure = _measure_named(spec.measure, place)
    unit = MEASURES[measure].unit
    if max(spec.stated) > unit.highest:
        cause = (
            "a share runs from 0 to 1: write 25% as 0.25"
            if unit is FRACTION
            else f"{measure} is {unit.words}"
        )
        raise SettingsError(cause, place)
    if not is_rate(measure):
        limits = spec.limits()
    elif rounding is Rounding.HALF_UP:
        try:
            limits = spec.before_rounding().rate_limits()
        except ValueError:
            raise SettingsError("no rounded rate can meet these limits", place) from None
    else:
        limits = spec.rate_limits()
    return MeasureCriterion(spec.text, measure, limits, spec.point_estimate_only, spec.otherwise_needs)


def _logic(spec: RuleSpec) -> Group:
    places = {name: place for place, name in enumerate(spec.criteria)}
    unused = dict(places)

    def group(table: object) -> Group:
        match table:
            case {"all": [_, *_] as parts, **others} if not others:
                return Group(True, tuple(map(part, parts)))
            case {"any": [_, *_] as parts, **others} if not others:
                return Group(False, tuple(map(part, parts)))
        raise SettingsError("a group has one key, all or any, with a list of criteria or groups", "eligible")

    def part(item: object) -> int | Group:
        if not isinstance(item, str):
            return group(item)
        if item not in places:
            raise SettingsError(f"there is no criterion {quoted(item)}", "eligible")
        unused.pop(item, None)
        return places[item]

    logic = group(spec.eligible)
    if unused:
        raise SettingsError(
            "is not used in [eligible], so it would not be checked", f"criteria.{min(unused)}"
        )
    return logic


def _other_readings(spec: RuleSpec, criteria: tuple[Criterion, ...]) -> Iterator[OtherReading]:
    readings = list(spec.other_readings)
    if spec.rounding is not Rounding.NONE:
        readings.append(OtherReadingSpec("Without rounding", Rounding.NONE))
    for number, reading in enumerate(readings):
        place = f"other_readings[{number}].criteria"
        if unknown := reading.criteria.keys() - spec.criteria.keys():
            raise SettingsError(f"there is no criterion {quoted(min(unknown))}", place)
        others = (
            _criterion(
                table | reading.criteria.get(name, {}), reading.rounding or spec.rounding, f"{place}.{name}"
            )
            for name, table in spec.criteria.items()
        )
        yield OtherReading(
            reading.text, {at: other for at, other in enumerate(others) if other != criteria[at]}
        )


def _measures(criteria: Iterable[Criterion]) -> frozenset[Measure]:
    judged = frozenset(
        each.measure for each in criteria if isinstance(each, MeasureCriterion | EventsCriterion)
    )
    return judged.union(MISTAKEN_FOR_AHI_4) if Index.AHI_4 in judged else judged


def _thresholds(criteria: Iterable[Criterion]) -> dict[Measure, tuple[float, ...]]:
    found: dict[Measure, set[float]] = {}
    for criterion in criteria:
        if isinstance(criterion, MeasureCriterion):
            found.setdefault(criterion.measure, set()).update(criterion.limits.thresholds)
    return {measure: tuple(sorted(values)) for measure, values in found.items()}
