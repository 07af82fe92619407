"""Criteria on the patient. They are the same under every policy, and what was not submitted is unknown."""

from datetime import date
from enum import StrEnum

from msgspec import Struct

from sleepbounds.rules.evidence import Evidence
from sleepbounds.rules.figures import listed, show_number
from sleepbounds.rules.limits import Limits
from sleepbounds.rules.truth import FALSE, TRUE, UNKNOWN, Truth, View
from sleepbounds.study import Condition, Facts

HIGHEST_NORMAL_EPWORTH = 10
_FULL_BIRTH_DATE = "the full birth date"


class Fact(StrEnum):
    AGE = "age"
    EPWORTH_SCORE = "epworth-score"
    BODY_MASS_INDEX = "body-mass-index"


class AgeGroup(StrEnum):
    ADULTS = "adults"
    CHILDREN = "children"


_WANTED = {
    Fact.AGE: "the birth date",
    Fact.EPWORTH_SCORE: "an Epworth score",
    Fact.BODY_MASS_INDEX: "the body mass index",
}


class FactCriterion(Struct, frozen=True):
    text: str
    fact: Fact
    limits: Limits

    def truth(self, evidence: Evidence) -> Truth:
        span = self._span(evidence.facts)
        if span is None:
            return UNKNOWN
        least, most = span
        if most < self.limits.lowest or least > self.limits.highest:
            return FALSE
        return TRUE if self.limits.admit(least) and self.limits.admit(most) else UNKNOWN

    def _span(self, facts: Facts) -> tuple[float, float] | None:
        if self.fact is Fact.AGE:
            return facts.age
        value = facts.epworth if self.fact is Fact.EPWORTH_SCORE else facts.body_mass_index
        return None if value is None else (value, value)

    def figure(self, evidence: Evidence) -> str:
        if self.fact is Fact.AGE:
            return show_age(evidence.facts)
        if self.fact is Fact.EPWORTH_SCORE:
            return _show_epworth(evidence.facts)
        index = evidence.facts.body_mass_index
        if index is None:
            return "no BMI"
        return f"BMI {show_number(index, self.limits.thresholds)}{_on(evidence.facts.body_mass_index_day)}"

    def missing(self, evidence: Evidence, view: View) -> list[str]:
        return [_FULL_BIRTH_DATE if self._span(evidence.facts) else _WANTED[self.fact]]


class AgeGroupCriterion(Struct, frozen=True):
    """Unlike a limit on age, this takes a patient with no birth date as an adult."""

    text: str
    group: AgeGroup

    def truth(self, evidence: Evidence) -> Truth:
        if evidence.facts.may_be_child_or_adult:
            return UNKNOWN
        return TRUE if evidence.facts.is_child == (self.group is AgeGroup.CHILDREN) else FALSE

    def figure(self, evidence: Evidence) -> str:
        return show_age(evidence.facts)

    def missing(self, evidence: Evidence, view: View) -> list[str]:
        return [_FULL_BIRTH_DATE]


class ConditionsCriterion(Struct, frozen=True):
    """Met if the patient has any one of the listed symptoms or comorbidities."""

    text: str
    conditions: frozenset[Condition]
    history: frozenset[Condition]
    """The members of `conditions` that also count after they have resolved, such as a past stroke."""

    def truth(self, evidence: Evidence) -> Truth:
        facts = evidence.facts
        if self._is_sleepy(facts) or self._listed(facts):
            return TRUE
        return UNKNOWN if self._wanted(facts) else FALSE

    def _is_sleepy(self, facts: Facts) -> bool:
        return Condition.SLEEPINESS in self.conditions and (facts.epworth or 0) > HIGHEST_NORMAL_EPWORTH

    def _listed(self, facts: Facts) -> frozenset[Condition]:
        return self.conditions & facts.conditions | self.history & facts.resolved_conditions

    def _wanted(self, facts: Facts) -> list[str]:
        """What it would take to know that the patient has none of the conditions."""
        wanted = []
        if facts.epworth is None and Condition.SLEEPINESS in self.conditions:
            wanted.append(_WANTED[Fact.EPWORTH_SCORE])
        if doubtful := self.conditions & facts.doubtful_conditions:
            wanted.append(f"confirmation of {_show_conditions(doubtful)}")
        if facts.unrecognised_conditions:
            wanted.append("a recognised code for every entry on the problem list")
        if not facts.problem_list_complete:
            wanted.append("a complete problem list")
        return wanted

    def figure(self, evidence: Evidence) -> str:
        facts = evidence.facts
        if self._is_sleepy(facts) and not self._listed(facts):
            return _show_epworth(facts)
        problems = self._show_problems(facts)
        return f"{_show_epworth(facts)}; {problems}" if Condition.SLEEPINESS in self.conditions else problems

    def grounds(self, evidence: Evidence) -> list[str]:
        """For a criterion that is known to be met, or known not to be."""
        facts = evidence.facts
        if found := self._listed(facts):
            return [_show_conditions(found)]
        score = [_show_epworth(facts)] if Condition.SLEEPINESS in self.conditions else []
        return score if self._is_sleepy(facts) else [*score, "no qualifying condition on the problem list"]

    def _show_problems(self, facts: Facts) -> str:
        if found := self._listed(facts):
            return _show_conditions(found)
        if doubtful := self.conditions & facts.doubtful_conditions:
            return f"{_show_conditions(doubtful)} not confirmed"
        if facts.unrecognised_conditions:
            return "none among the problems that were recognised"
        if facts.problem_list_complete:
            return "none on a complete problem list"
        return "none submitted, and the problem list is not known to be complete"

    def missing(self, evidence: Evidence, view: View) -> list[str]:
        return self._wanted(evidence.facts)


class NoneOfCriterion(Struct, frozen=True):
    """Met if the patient is known to have none of the conditions, which takes a complete problem list."""

    text: str
    any_of: ConditionsCriterion

    def truth(self, evidence: Evidence) -> Truth:
        return {TRUE: FALSE, FALSE: TRUE}.get(self.any_of.truth(evidence), UNKNOWN)

    def figure(self, evidence: Evidence) -> str:
        return self.any_of.figure(evidence)

    def grounds(self, evidence: Evidence) -> list[str]:
        if self.truth(evidence) == TRUE:
            return ["no excluding condition on the problem list"]
        return [f"excluded by {each}" for each in self.any_of.grounds(evidence)]

    def missing(self, evidence: Evidence, view: View) -> list[str]:
        return self.any_of.missing(evidence, view)


def show_age(facts: Facts) -> str:
    if facts.age is None:
        return "no birth date"
    youngest, oldest = facts.age
    return f"age {oldest}" if youngest == oldest else f"age {youngest} or {oldest}"


def _show_epworth(facts: Facts) -> str:
    return "no Epworth score" if facts.epworth is None else f"Epworth {facts.epworth}{_on(facts.epworth_day)}"


def _on(day: date | None) -> str:
    return f" on {day}" if day else ""


def _show_conditions(conditions: frozenset[Condition]) -> str:
    return listed(sorted(condition.replace("-", " ") for condition in conditions))
