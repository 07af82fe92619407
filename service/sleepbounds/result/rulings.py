"""A rule's verdicts and reasons, as they are sealed in a result."""

from msgspec import Struct

from sleepbounds.rules import Finding, RetestOdds, Status, Verdicts
from sleepbounds.rules.decision import NearMiss


class AdditionalTesting(Struct, frozen=True):
    """What it would take to tell a measure from a threshold, if it stayed as it was found."""

    measure: str
    threshold: float
    more_hours: float | None
    """None where no amount is enough."""


class Ruling(Verdicts, frozen=True, omit_defaults=True):
    """One rule's verdicts, with their reasons."""

    title: str
    version: str
    formula: str
    thresholds: dict[str, tuple[float, ...]]
    criteria: tuple[Finding, ...]
    missing: tuple[str, ...]
    settling: tuple[AdditionalTesting, ...]
    notes: tuple[str, ...]
    retest: RetestOdds | None = None
    near_miss: NearMiss | None = None
    unverified: bool = False
    """The rule's criteria have not been checked against their source."""

    @property
    def judged(self) -> list[Finding]:
        """The criteria that the formula numbers."""
        return [each for each in self.criteria if each.status is not Status.NOT_DOCUMENTED]

    @property
    def paperwork(self) -> list[str]:
        """What the rule asks for that no study shows."""
        return [each.text for each in self.criteria if each.status is Status.NOT_DOCUMENTED]
