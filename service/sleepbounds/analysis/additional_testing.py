"""How much more sleep would take a rate's interval clear of a threshold that decides a verdict."""

import math
from functools import cache

from sleepbounds.analysis.measurement import kind_of
from sleepbounds.result.rulings import AdditionalTesting
from sleepbounds.result.wording import retest_sentence
from sleepbounds.rules import Decision, Evidence, Reading, measure_name
from sleepbounds.rules.grounds import limit_words
from sleepbounds.stats import Constants
from sleepbounds.stats.resolution import clearance, hours_to_tell
from sleepbounds.study import Measure
from sleepbounds.study.measures import is_rate


def additional_testing(
    decisions: dict[str, Decision], evidence: Evidence, confidence: float, constants: Constants
) -> dict[str, tuple[AdditionalTesting, ...]]:
    @cache
    def needed(measure: Measure, threshold: float) -> AdditionalTesting:
        measured = evidence.measures[measure]
        readings = filter(None, (measured.least, measured.most))
        reading, hours = min(readings, key=lambda each: abs(each.value - threshold)), 0.0
        if is_rate(measure) and threshold > 0:
            is_clear = clearance(threshold, confidence, constants, kind=kind_of(measure))
            hours = hours_to_tell(reading.value, is_clear) or math.inf
        if hours <= evidence.hours:  # a share, or an interval that nights or scorers have widened
            hours = evidence.hours * max(_factor_to_clear(reading, threshold), 1)
        return AdditionalTesting(measure, threshold, hours - evidence.hours if math.isfinite(hours) else None)

    return {
        rule: tuple(needed(*threshold) for threshold in decision.deciding)
        for rule, decision in decisions.items()
        if decision.deciding
    }


def _factor_to_clear(reading: Reading, threshold: float) -> float:
    """A bound b lies where (b - rate)² / b is a fixed number over the time, as in any score interval."""
    bound = reading.cautious.upper if reading.value < threshold else reading.cautious.lower
    wanted = (threshold - reading.value) ** 2 * bound
    return (bound - reading.value) ** 2 * threshold / wanted if wanted else math.inf


def testing_sentences(decision: Decision, evidence: Evidence) -> list[str]:
    if not decision.deciding:
        return []
    included = thresholds_included(decision, evidence)
    return [
        *([f"{included[0].upper()}{included[1:]}."] if included else []),
        *([retest_sentence(decision.retest)] if decision.retest else []),
    ]


def thresholds_included(decision: Decision, evidence: Evidence, shown: Measure | None = None) -> str:
    """As in `the interval of the AHI includes 5 and 15`. The interval of `shown` has just been given."""
    limits: dict[Measure, list[float]] = {}
    for measure, value in decision.deciding:
        measured = evidence.measures[measure]
        if any(r and r.interval.lower <= value <= r.interval.upper for r in (measured.least, measured.most)):
            limits.setdefault(measure, []).append(value)
    clauses = []
    for measure, values in limits.items():
        whose = "" if measure is shown else f" of the {measure_name(measure, evidence.study_type)}"
        clauses.append(
            f"the interval{whose} includes {' and '.join(limit_words(v, measure) for v in sorted(values))}"
        )
    return ", and ".join(clauses)
