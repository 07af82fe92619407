"""From the bytes of one rule file to a `Rule`."""

import tomllib
from collections.abc import Iterable, Iterator

from sleepbounds.errors import SettingsError, quoted
from sleepbounds.rules import schema
from sleepbounds.rules.notes import MISTAKEN_FOR_AHI_4
from sleepbounds.rules.patient_criteria import AgeGroup, AgeGroupCriterion, ConditionsCriterion, FactCriterion
from sleepbounds.rules.rule import Criterion, OtherReading, Rounding, Rule
from sleepbounds.rules.schema import RuleSpec, convert, measure_named
from sleepbounds.rules.study_criteria import EventsCriterion, MeasureCriterion
from sleepbounds.rules.truth import Group
from sleepbounds.study import Index, Measure, Share, StudyType


def parse_rule(file_name: str, content: bytes) -> Rule:
    try:
        text = content.decode("utf-8-sig")
        return _rule(convert(tomllib.loads(text), RuleSpec), file_name, text)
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
    return Rule(
        id=spec.id,
        version=spec.version,
        title=spec.title,
        source=spec.source,
        sourcing=spec.sourcing,
        choices=spec.choices,
        in_force_from=spec.in_force_from,
        in_force_until=spec.in_force_until,
        replaces=spec.replaces,
        payer=spec.payer,
        policy=spec.policy,
        rounding=spec.rounding,
        patients=None
        if spec.patients == "all"
        else AgeGroupCriterion(spec.patients, AgeGroup(spec.patients)),
        study_types=tuple(map(StudyType, spec.study_types)),
        criteria=criteria,
        logic=logic,
        formula=str(logic),
        other_readings=readings,
        not_documented=spec.not_documented,
        measures=_measures(every),
        thresholds=_thresholds(every),
        file_name=file_name,
        file_text=file_text,
    )


def _criterion(table: object, rounding: Rounding, place: str) -> Criterion:
    match table:
        case {"measure": _}:
            return _measure_criterion(convert(table, schema.MeasureSpec, place), rounding, place)
        case {"events": _}:
            events = convert(table, schema.EventsSpec, place)
            return EventsCriterion(events.text, measure_named(events.events, place), events.limits())
        case {"fact": _}:
            fact = convert(table, schema.FactSpec, place)
            return FactCriterion(fact.text, fact.fact, fact.limits())
        case {"age_group": _}:
            age = convert(table, schema.AgeGroupSpec, place)
            return AgeGroupCriterion(age.text, age.age_group)
        case {"conditions": _} | {"history_of": _}:
            spec = convert(table, schema.ConditionsSpec, place)
            history = frozenset(spec.history_of)
            return ConditionsCriterion(spec.text, history.union(spec.conditions), history)
    raise SettingsError("needs one of measure, events, fact, age_group, conditions or history_of", place)


def _measure_criterion(spec: schema.MeasureSpec, rounding: Rounding, place: str) -> MeasureCriterion:
    measure = measure_named(spec.measure, place)
    if isinstance(measure, Share):
        if max(spec.stated) > 1:
            raise SettingsError("a share runs from 0 to 1: write 25% as 0.25", place)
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
        readings.append(schema.OtherReadingSpec("Without rounding", Rounding.NONE))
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
