"""What a rule decided, and why."""

from collections.abc import Mapping
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple

from sleepbounds.rules.rule import Policy, Rule
from sleepbounds.rules.truth import Status, Truth
from sleepbounds.stats import Interval
from sleepbounds.study import Measure

_STANDARD, _INCLUSIVE, _EXCLUSIVE = Policy


class Verdict(StrEnum):
    ELIGIBLE = "eligible"
    NOT_ELIGIBLE = "not-eligible"
    NEEDS_INFORMATION = "needs-information"
    NOT_APPLICABLE = "not-applicable"

    @cached_property
    def words(self) -> str:
        return self.replace("-", " ")


class Finding(Struct, frozen=True):
    """One criterion under one policy."""

    text: str
    status: Status
    figure: str = ""
    """The number or the fact behind the status. Empty for what is not documented."""


class Threshold(NamedTuple):
    measure: Measure
    value: float


class RetestOdds(Struct, frozen=True):
    """The probability that another night meets the rule, under the standard policy."""

    eligible: float
    at_best: float
    """The probability if all that is missing counts in the patient's favour."""


class NearMiss(Struct, frozen=True):
    """More events, but no more than the interval allows, would have met the rule as the facts stand."""

    name: str
    """The name of the rule's own rate."""
    events: tuple[int, int]
    """The count without the doubtful events, and with them."""
    hours: float
    interval: Interval
    events_needed: int
    chance: float
    """The probability that another night meets the rule."""


class Verdicts(Struct, frozen=True):
    """What a rule decided, without the reasons. These fields are sealed in a result, in this order."""

    standard: Verdict
    inclusive: Verdict
    exclusive: Verdict
    uncertain: bool
    """Whether the inclusive and the exclusive verdict differ."""
    robust: bool
    """Neither the default interval, another scorer's staging nor a doubt about the input could change it."""
    policy: Policy
    verdict: Verdict
    """The verdict under `policy`."""

    @property
    def by_policy(self) -> dict[Policy, Verdict]:
        return {_STANDARD: self.standard, _INCLUSIVE: self.inclusive, _EXCLUSIVE: self.exclusive}

    @property
    def at_a_glance(self) -> str:
        joint = "and" if self.verdict is Verdict.NEEDS_INFORMATION else "but"
        return self.verdict.words.capitalize() + (f", {joint} uncertain" if self.uncertain else "")


class Decision(Verdicts, frozen=True, kw_only=True):
    rule: Rule
    truths: tuple[Truth, ...] = ()
    """The truth of each of the rule's criteria, under all policies."""
    criteria: tuple[Finding, ...] = ()
    """The rule's criteria under `policy`, followed by the paperwork that no sleep study documents."""
    missing_by_policy: Mapping[Policy, tuple[str, ...]] = {}
    deciding: tuple[Threshold, ...] = ()
    """The thresholds inside an interval that the verdict depends on."""
    retest: RetestOdds | None = None
    """Given only for an uncertain verdict that turns on a rate."""
    near_miss: NearMiss | None = None
    notes: tuple[str, ...] = ()

    @property
    def verdicts(self) -> Verdicts:
        return Verdicts(*astuple(self)[: len(Verdicts.__struct_fields__)])

    @property
    def missing(self) -> tuple[str, ...]:
        """Noun phrases for the facts that could change `verdict`."""
        return self.missing_under(self.policy)

    def missing_under(self, policy: Policy) -> tuple[str, ...]:
        return self.missing_by_policy.get(policy, ())

    def reasons(self) -> str:
        """The verdict, criterion by criterion, as lines of plain text."""
        heading = f"{self.rule.title} ({self.rule.id}, version {self.rule.version}): {self.verdict.words}"
        if self.verdict is Verdict.NOT_APPLICABLE:
            return "\n".join((f"{heading}.", *self.notes))
        lines = [f"{heading} under the {self.policy} policy."]
        if self.uncertain:
            lines.append(
                f"The verdict depends on the policy: standard, {self.standard.words}; "
                f"inclusive, {self.inclusive.words}; exclusive, {self.exclusive.words}."
            )
        return "\n".join((*lines, *self._criteria_lines(), *self._missing_lines(), *self.notes))

    def _criteria_lines(self) -> list[str]:
        judged = len(self.rule.criteria)
        lines = [f"Required: {self.rule.formula}."] if judged > 1 else []
        for number, finding in enumerate(self.criteria[:judged], start=1):
            lines.append(f"{number}. {finding.text}: {finding.status}; {finding.figure}.")
        if self.rule.not_documented:
            lines.append(f"Not documented: {'; '.join(self.rule.not_documented)}.")
        return lines

    def _missing_lines(self) -> list[str]:
        missing = self.missing
        lines = [f"Missing: {'; '.join(missing)}."] if missing else []
        others = {fact: None for facts in self.missing_by_policy.values() for fact in facts}
        if further := [fact for fact in others if fact not in missing]:
            lines.append(f"Missing under another policy: {'; '.join(further)}.")
        return lines
