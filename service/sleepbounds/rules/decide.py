"""Applying a rule to the evidence of one study."""

from collections.abc import Iterator, Sequence
from datetime import date

from sleepbounds.rules import notes
from sleepbounds.rules.decision import Decision, Finding, Threshold, Verdict
from sleepbounds.rules.evidence import Evidence
from sleepbounds.rules.figures import show_measure
from sleepbounds.rules.limits import TOLERANCE
from sleepbounds.rules.retest_odds import near_miss, retest_odds
from sleepbounds.rules.rule import POLICIES, Policy, Rule
from sleepbounds.rules.study_criteria import MeasureCriterion
from sleepbounds.rules.truth import (
    CAUTIOUS_EXCLUSIVE,
    CAUTIOUS_INCLUSIVE,
    FALSE,
    STANDARD,
    TRUE,
    UNKNOWN,
    Status,
    Truth,
    View,
    status_of,
)
from sleepbounds.study import Measure
from sleepbounds.study.measures import has_interval

_VERDICTS = {
    Status.MET: Verdict.ELIGIBLE,
    Status.NOT_MET: Verdict.NOT_ELIGIBLE,
    Status.UNKNOWN: Verdict.NEEDS_INFORMATION,
}


def decide(rule: Rule, evidence: Evidence, policy: Policy | None = None, day: date | None = None) -> Decision:
    """The verdicts under all policies, and the reasons under `policy` (by default the rule's own).

    `day` is the day of the study. A note is added if the rule was not in force then.
    """
    policy = policy or rule.policy
    of_age = _of_age(rule, evidence)
    if rule.treated_measures and evidence.treated is None:
        return _not_applicable(rule, policy, notes.NOT_TREATED)
    if evidence.study_type not in rule.study_types:
        return _not_applicable(rule, policy, notes.wrong_study_type(rule, evidence))
    if of_age == FALSE:
        return _not_applicable(rule, policy, notes.wrong_age(rule, evidence))
    if unscored := [each for each in rule.only_if_scored if each not in evidence.measures]:
        return _not_applicable(rule, policy, notes.not_scored(unscored[0], evidence))

    truths = [criterion.truth(evidence) for criterion in rule.criteria]
    truth = of_age & rule.logic.truth(truths)
    verdicts = {each: _VERDICTS[status_of(truth, each.view)] for each in POLICIES}
    standard, inclusive, exclusive = verdicts.values()
    is_clear = status_of(truth, CAUTIOUS_INCLUSIVE) is status_of(truth, CAUTIOUS_EXCLUSIVE)
    deciding = () if is_clear else _deciding(rule, evidence, truths)
    return Decision(
        rule=rule,
        policy=policy,
        verdict=verdicts[policy],
        standard=standard,
        inclusive=inclusive,
        exclusive=exclusive,
        uncertain=inclusive is not exclusive,
        truths=tuple(truths),
        robust=is_clear and standard is not Verdict.NEEDS_INFORMATION,
        criteria=_findings(rule, evidence, truths, policy),
        missing_by_policy={
            each: _missing(rule, evidence, truths, each.view)
            for each, verdict in verdicts.items()
            if verdict is Verdict.NEEDS_INFORMATION
        },
        deciding=deciding,
        retest=None if inclusive is exclusive else retest_odds(rule, evidence, truths, of_age, deciding),
        near_miss=None if standard is Verdict.ELIGIBLE else near_miss(rule, evidence, truths, of_age),
        notes=(
            *notes.on_source(rule),
            *_other_readings(rule, evidence, truths, of_age, standard),
            *notes.on_evidence(rule, evidence),
            *notes.on_rule(rule, day, inclusive),
        ),
    )


def verdicts_under(rule: Rule, evidence: Evidence, *policies: Policy) -> tuple[Verdict, ...]:
    """The verdicts without their reasons, for a rule that is known to apply."""
    truths = [criterion.truth(evidence) for criterion in rule.criteria]
    truth = _of_age(rule, evidence) & rule.logic.truth(truths)
    return tuple(_VERDICTS[status_of(truth, each.view)] for each in policies)


def _of_age(rule: Rule, evidence: Evidence) -> Truth:
    return rule.patients.truth(evidence) if rule.patients else TRUE


def _not_applicable(rule: Rule, policy: Policy, why: str) -> Decision:
    verdict = Verdict.NOT_APPLICABLE
    return Decision(
        rule=rule,
        policy=policy,
        verdict=verdict,
        standard=verdict,
        inclusive=verdict,
        exclusive=verdict,
        uncertain=False,
        robust=True,
        notes=(why, *notes.on_source(rule)),
    )


def _findings(rule: Rule, evidence: Evidence, truths: Sequence[Truth], policy: Policy) -> tuple[Finding, ...]:
    view = policy.view
    judged = {criterion.measure for criterion in rule.criteria if type(criterion) is MeasureCriterion}
    shown = {measure: show_measure(measure, evidence, rule.thresholds[measure]) for measure in judged}
    findings = []
    for criterion, truth in zip(rule.criteria, truths, strict=True):
        status = status_of(truth, view)
        if not isinstance(criterion, MeasureCriterion):
            figure = criterion.figure(evidence)
        elif view is STANDARD or status is status_of(truth, STANDARD):
            figure = shown[criterion.measure]
        else:
            figure = f"{shown[criterion.measure]}, judged by its interval under the {policy} policy"
        findings.append(Finding(criterion.text, status, figure))
    return (*findings, *[Finding(text, Status.NOT_DOCUMENTED) for text in rule.not_documented])


def _missing(rule: Rule, evidence: Evidence, truths: Sequence[Truth], view: View) -> tuple[str, ...]:
    wanted = []
    if rule.patients and rule.patients.truth(evidence) == UNKNOWN:
        wanted += rule.patients.missing(evidence, view)
    for place in rule.logic.open_questions(truths, view):
        wanted += rule.criteria[place].missing(evidence, view)
    return tuple(dict.fromkeys(wanted))


def _other_readings(
    rule: Rule, evidence: Evidence, truths: Sequence[Truth], of_age: Truth, standard: Verdict
) -> Iterator[str]:
    for reading in rule.other_readings:
        other_truths = list(truths)
        for place, criterion in reading.changed.items():
            other_truths[place] = criterion.truth(evidence)
        other = _VERDICTS[status_of(of_age & rule.logic.truth(other_truths), STANDARD)]
        if other is not standard:
            yield f'{reading.text}, the standard verdict would be "{other.words}".'


def _deciding(rule: Rule, evidence: Evidence, truths: Sequence[Truth]) -> tuple[Threshold, ...]:
    """The thresholds that lie inside an interval and change the rule's truth when they are crossed."""
    inside = dict.fromkeys(
        Threshold(criterion.measure, value)
        for criterion in rule.criteria
        if isinstance(criterion, MeasureCriterion) and not criterion.point_estimate_only
        if has_interval(criterion.measure)
        for value in criterion.limits.thresholds
        if _is_inside(value, criterion.measure, evidence)
    )
    step = 2 * TOLERANCE
    return tuple(
        Threshold(measure, value)
        for measure, value in inside
        if _supposing(measure, value - step, rule, truths) != _supposing(measure, value + step, rule, truths)
    )


def _is_inside(value: float, measure: Measure, evidence: Evidence) -> bool:
    measured = evidence.measures.get(measure)
    return measured is not None and any(
        reading and reading.cautious.lower - TOLERANCE <= value <= reading.cautious.upper + TOLERANCE
        for reading in (measured.least, measured.most)
    )


def _supposing(measure: Measure, value: float, rule: Rule, truths: Sequence[Truth]) -> Truth:
    """The truth of the rule, if one measure were known to have this value."""
    supposed = list(truths)
    for place, criterion in enumerate(rule.criteria):
        if isinstance(criterion, MeasureCriterion) and criterion.measure is measure:
            supposed[place] = criterion.truth_at(value)
    return rule.logic.truth(supposed)
