"""The few facts that decided a verdict, in a few words each."""

import math
from collections import defaultdict

from sleepbounds.rules.decision import Decision, Verdict
from sleepbounds.rules.evidence import Evidence
from sleepbounds.rules.figures import measure_name, show_measure, show_scaled
from sleepbounds.rules.patient_criteria import AgeGroupCriterion, ConditionsCriterion, NoneOfCriterion
from sleepbounds.rules.study_criteria import EventsCriterion, MeasureCriterion
from sleepbounds.rules.truth import STANDARD, Status, View, status_of
from sleepbounds.study import Measure
from sleepbounds.study.measures import FRACTION, MEASURES, PER_HOUR, YES_OR_NO

_Side = tuple[float, str]
"""A limit, and the words for where a value stands against it."""


def grounds_of(
    decision: Decision, evidence: Evidence, shown: Measure | None, view: View | None = None
) -> list[str]:
    """As in `AHI at least 5`, `Epworth 12`. The value of `shown` has been given already."""
    rule, truths = decision.rule, decision.truths
    view = view or (STANDARD if decision.verdict is decision.standard else decision.policy.view)
    floors: dict[Measure, list[_Side]] = defaultdict(list)
    ceilings: dict[Measure, list[_Side]] = defaultdict(list)
    others: list[str] = []
    too_few: list[EventsCriterion] = []
    for place in rule.logic.grounds(truths, view):
        criterion, is_met = rule.criteria[place], status_of(truths[place], view) is Status.MET
        if isinstance(criterion, MeasureCriterion):
            if status_of(truths[place], STANDARD) is not status_of(truths[place], view):
                others.append(_by_the_interval(criterion, is_met, evidence))
                continue
            if MEASURES[criterion.measure].unit is YES_OR_NO:
                others.append(show_measure(criterion.measure, evidence, ()))
                continue
            floor, ceiling = _sides(criterion, evidence.measures[criterion.measure].least.value, is_met)
            floors[criterion.measure] += floor
            ceilings[criterion.measure] += ceiling
        elif isinstance(criterion, ConditionsCriterion | NoneOfCriterion):
            others += criterion.grounds(evidence)
        elif isinstance(criterion, EventsCriterion):
            too_few += [criterion] * (not is_met)
        elif not isinstance(criterion, AgeGroupCriterion) or evidence.facts.age:
            others.append(criterion.figure(evidence))
    if fewest := min(too_few, key=lambda each: each.limits.lowest, default=None):
        others.append(f"{fewest.figure(evidence)} of the {fewest.limits.thresholds[0]:g} required")
    # A measure that is only known to lie in a range is named even where it decides nothing yet.
    undecided = (
        rule.logic.open_questions(truths, view) if decision.verdict is Verdict.NEEDS_INFORMATION else ()
    )
    in_doubt = (
        each.measure for place in undecided if isinstance(each := rule.criteria[place], MeasureCriterion)
    )
    phrases = [
        f"{measure_name(measure, evidence.study_type)} of "
        + _value(measure, evidence, rule.thresholds[measure])
        for measure in in_doubt
        if measure in evidence.measures and measure is not shown and measure not in floors
    ]
    for measure in floors:
        sides = filter(None, (max(floors[measure], default=None), min(ceilings[measure], default=None)))
        limits = " but ".join(f"{words} {limit_words(limit, measure)}" for limit, words in sides)
        value = "" if measure is shown else f" of {_value(measure, evidence, rule.thresholds[measure])},"
        phrases.append(f"{measure_name(measure, evidence.study_type)}{value} {limits}")
    return list(dict.fromkeys(phrases + others))


def _sides(criterion: MeasureCriterion, value: float, is_met: bool) -> tuple[list[_Side], list[_Side]]:
    """What the value is known to lie above, and what below."""
    limits = criterion.limits
    low, high = limits.thresholds[0], limits.thresholds[-1]
    if is_met:
        floor = [(low, "at least" if limits.lowest < low else "over")] if limits.lowest > -math.inf else []
        ceiling = [(high, "at most" if limits.highest > high else "under")]
        return floor, ceiling if limits.highest < math.inf else []
    if value < limits.lowest:
        return [], [(low, "under" if limits.lowest < low else "not over")]
    return [(high, "over" if limits.highest > high else "not under")], []


def _by_the_interval(criterion: MeasureCriterion, is_met: bool, evidence: Evidence) -> str:
    measure = criterion.measure
    limits = " to ".join(limit_words(each, measure) for each in criterion.limits.thresholds)
    verb = "reaches" if is_met else "is not clear of"
    return f"the interval of the {measure_name(measure, evidence.study_type)} {verb} {limits}"


def limit_words(limit: float, measure: Measure) -> str:
    unit = MEASURES[measure].unit
    return f"{unit.scale * limit:g}{'' if unit is PER_HOUR else unit.suffix}"


def _value(measure: Measure, evidence: Evidence, thresholds: tuple[float, ...]) -> str:
    measured = evidence.measures[measure]
    unit = MEASURES[measure].unit
    readings = filter(None, (measured.least, measured.most))
    values = dict.fromkeys(
        show_scaled(measure, r.value, thresholds, 0 if unit is FRACTION else 1) for r in readings
    )
    return " to ".join(values) + unit.suffix + ("" if measured.most else " or more")
