"""The chance that another night meets a rule, and the count that would have met it.

The count of the deciding rate follows its retest distribution. The rule's other breathing rates keep their
proportion to it, and shares and the patient's facts stay as they are. That would mislead where a share is
itself in doubt, or is the deciding rate's own, so no chance is given there.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sleepbounds.rules.decision import NearMiss, RetestOdds, Threshold
from sleepbounds.rules.evidence import Evidence, Reading
from sleepbounds.rules.figures import measure_name
from sleepbounds.rules.rule import Rule
from sleepbounds.rules.study_criteria import EventsCriterion, MeasureCriterion
from sleepbounds.rules.truth import STANDARD, Status, Truth, status_of
from sleepbounds.stats import MS_PER_HOUR, Interval
from sleepbounds.study import Index, Measure, RuleRate
from sleepbounds.study.measures import MEASURES, Estimator, is_rate
from sleepbounds.study.vocabulary import BREATHING_RATES

CENTRAL_RATES = (Index.CAI, Index.CAHI, RuleRate.CAHI_4)


class _Range(NamedTuple):
    """Counts of the deciding rate over which no criterion changes."""

    status: Status
    chance: float


def retest_odds(
    rule: Rule, evidence: Evidence, truths: Sequence[Truth], of_age: Truth, deciding: Sequence[Threshold]
) -> RetestOdds | None:
    """None unless the verdict turns on rates alone."""
    if not deciding or not all(is_rate(each.measure) for each in deciding):
        return None
    ranges = _ranges(rule, evidence, truths, of_age, deciding[0].measure)
    return _odds(ranges) if ranges else None


def near_miss(rule: Rule, evidence: Evidence, truths: Sequence[Truth], of_age: Truth) -> NearMiss | None:
    """For a study that is not eligible as measured: whether a count within its interval would be."""
    measured = evidence.measures.get(rule.index) if rule.index else None
    if rule.index is None or measured is None or measured.most is None:
        return None
    least, most = measured.least, measured.most
    if least.interval.upper < min(rule.thresholds[rule.index]) or not most.value:
        return None
    hours = most.events / most.value
    # A retest of pooled nights is shorter than they are together, so its counts would be of another time.
    reach = least.interval.upper * hours
    own = _outcomes(rule, evidence, list(truths), of_age, rule.index, most, hours, reach)
    needed = next((first for first, status in own if status is Status.MET), None)
    if needed is None or needed <= most.events:
        return None
    if not (ranges := _ranges(rule, evidence, truths, of_age, rule.index)):
        return None
    name = measure_name(rule.index, evidence.study_type)
    interval = Interval(least.interval.lower, most.interval.upper)
    return NearMiss(name, (least.events, most.events), hours, interval, needed, _odds(ranges).eligible)


def _odds(ranges: Sequence[Sequence[_Range]]) -> RetestOdds:
    eligible = min(sum(r.chance for r in each if r.status is Status.MET) for each in ranges)
    at_best = max(sum(r.chance for r in each if r.status is not Status.NOT_MET) for each in ranges)
    return RetestOdds(min(float(eligible), 1.0), min(float(at_best), 1.0))


def _ranges(
    rule: Rule, evidence: Evidence, truths: Sequence[Truth], of_age: Truth, rate: Measure
) -> list[list[_Range]]:
    """The ranges without the doubtful events, and with any. Empty where no chance can be given."""
    least, most = evidence.measures[rate].least, evidence.measures[rate].most
    has_share = any(MEASURES[each].estimator is Estimator.SHARE for each in rule.thresholds)
    if most is None or (rule.index in CENTRAL_RATES and has_share):
        return []
    found = []
    for reading in [least] if most is least else [least, most]:
        if (retest := reading.retest) is None:
            return []
        hours, end = retest.clock_ms / MS_PER_HOUR, len(retest.cdf)
        outcomes = list(_outcomes(rule, evidence, list(truths), of_age, rate, reading, hours, end))
        ends = [*(first for first, _ in outcomes[1:]), end + 1]
        found.append(
            [
                _Range(status, retest.at_least(first) - retest.at_least(beyond))
                for (first, status), beyond in zip(outcomes, ends, strict=True)
            ]
        )
    return found


def _outcomes(
    rule: Rule,
    evidence: Evidence,
    truths: list[Truth],
    of_age: Truth,
    rate: Measure,
    reading: Reading,
    hours: float,
    most_events: float,
) -> Iterator[tuple[int, Status]]:
    """Each count of `rate` in these hours at which a criterion changes, with the rule's status from there."""
    # For each criterion that moves with the count: its figure for one event of the deciding rate.
    per_event = {}
    for place, criterion in enumerate(rule.criteria):
        if isinstance(criterion, MeasureCriterion | EventsCriterion) and (
            proportion := _proportion(criterion.measure, rate, reading, evidence)
        ):
            per_event[place] = (
                criterion,
                proportion / (hours if isinstance(criterion, MeasureCriterion) else 1),
            )
    cuts = {0}
    for criterion, step in per_event.values():
        ends = (criterion.limits.lowest, criterion.limits.highest)
        cuts |= {math.floor(end / step) + 1 for end in ends if 0 <= end / step < most_events}
    for first in sorted(cuts):
        for place, (criterion, step) in per_event.items():
            truths[place] = criterion.truth_at(first * step)
        yield first, status_of(of_age & rule.logic.truth(truths), STANDARD)


def _proportion(measure: Measure, rate: Measure, reading: Reading, evidence: Evidence) -> float:
    """The ratio of `measure` to the deciding rate, or 0 if the two do not move together."""
    if measure is rate:
        return 1
    measured = evidence.measures.get(measure)
    is_apart = measure not in BREATHING_RATES or rate not in BREATHING_RATES
    if is_apart or measured is None or not reading.value:
        return 0
    own = measured.least if reading is evidence.measures[rate].least else measured.most
    return own.value / reading.value if own else 0
