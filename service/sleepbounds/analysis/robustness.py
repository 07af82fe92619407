"""Whether a verdict would change if the night had been staged otherwise, or had more events."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from sleepbounds.rules import Decision, Evidence, Measured, Policy, Reading, Verdict
from sleepbounds.rules.decide import verdicts_under
from sleepbounds.stats import Interval
from sleepbounds.study import Measure
from sleepbounds.study.measures import is_rate
from sleepbounds.study.vocabulary import BREATHING_RATES


class Supposition(NamedTuple):
    factor: float = 1
    """Every rate is multiplied by this, as another sleep time would do."""
    events: int = 0
    """Added to every count of breathing events. It may be negative."""


def could_change(decision: Decision, evidence: Evidence, suppositions: Iterable[Supposition]) -> bool:
    """Whether any supposition changes the standard verdict, or the verdict under the chosen policy."""
    if decision.verdict is Verdict.NOT_APPLICABLE:
        return False
    rule = decision.rule
    for supposition in suppositions:
        factor, events = supposition
        if events or rule.treated_measures or _crosses_a_threshold(decision, evidence, factor):
            supposed = _supposing(supposition, evidence, rule.measures)
            if evidence.treated:
                own = Supposition(factor)  # the doubtful events are those of the diagnostic part
                supposed = replace(supposed, treated=_supposing(own, evidence.treated, rule.treated_measures))
            other = verdicts_under(rule, supposed, Policy.STANDARD, decision.policy)
            if other != (decision.standard, decision.verdict):
                return True
    return False


def _supposing(supposition: Supposition, evidence: Evidence, wanted: frozenset[Measure]) -> Evidence:
    supposed = {
        measure: _supposed(measure, measured, supposition, evidence.hours)
        for measure, measured in evidence.measures.items()
        if measure in wanted
    }
    return replace(evidence, measures=supposed)


def _crosses_a_threshold(decision: Decision, evidence: Evidence, factor: float) -> bool:
    """Whether the factor moves any figure across a threshold. If not, the verdict cannot change."""
    low, high = sorted((1, factor))
    return any(
        figure * low <= threshold <= figure * high
        for measure, thresholds in decision.rule.thresholds.items()
        if (measured := evidence.measures.get(measure))
        for reading in filter(None, (measured.least, measured.most))
        for figure in (reading.value, *reading.interval)
        for threshold in thresholds
    )


def _supposed(measure: Measure, measured: Measured, supposition: Supposition, hours: float) -> Measured:
    if not is_rate(measure):
        return measured
    added = supposition.events if measure in BREATHING_RATES else 0

    def moved(reading: Reading) -> Reading:
        value, *bounds = (
            max(x * supposition.factor + added / hours, 0) for x in (reading.value, *reading.interval)
        )
        return Reading(value, max(reading.events + added, 0), Interval(*bounds), Interval(*bounds))

    least = moved(measured.least)
    most = least if measured.most is measured.least else measured.most and moved(measured.most)
    return Measured(least, most, measured.doubt)
