"""The facts about the patient that a rule still lacks, as a form would ask for them."""

from collections.abc import Iterator, Sequence

from sleepbounds.rules.decision import Finding
from sleepbounds.rules.patient_criteria import (
    AgeGroupCriterion,
    ConditionsCriterion,
    Fact,
    FactCriterion,
    NoneOfCriterion,
)
from sleepbounds.rules.rule import Rule
from sleepbounds.rules.truth import Status
from sleepbounds.study import Condition, Facts


def facts_wanted(rule: Rule, findings: Sequence[Finding], facts: Facts) -> Iterator[Fact | Condition]:
    """`findings` are those of the rule's criteria, in their order."""
    if rule.patients and facts.may_be_child_or_adult:
        yield Fact.AGE
    for criterion, finding in zip(rule.criteria, findings, strict=False):
        match criterion if finding.status is Status.UNKNOWN else None:
            case FactCriterion(fact=fact):
                yield fact
            case AgeGroupCriterion():
                yield Fact.AGE
            case (
                ConditionsCriterion(conditions=asked)
                | NoneOfCriterion(any_of=ConditionsCriterion(conditions=asked))
            ):
                if Condition.SLEEPINESS in asked and facts.epworth is None:
                    yield Fact.EPWORTH_SCORE
                yield from asked
