"""The parts of a result's JSON that a report shows.

Stored results are read through these for as long as they are kept, so a new field needs a default.
"""

import math
from collections import Counter
from datetime import date, datetime
from string import ascii_uppercase
from typing import Any

import msgspec
from msgspec import Struct

from sleepbounds.analysis.values import CentralShare, Response, Staging
from sleepbounds.indices import Ledger
from sleepbounds.rules import Policy, Verdict
from sleepbounds.rules.decision import Finding
from sleepbounds.rules.truth import Status
from sleepbounds.stats import Interval, Method, Sides
from sleepbounds.study import Index, StudyType
from sleepbounds.study.vocabulary import ADULT_THRESHOLDS, CHILD_THRESHOLDS

Bounds = tuple[float, float | None]

_GROUNDS = {
    Verdict.ELIGIBLE: Status.MET,
    Verdict.NOT_ELIGIBLE: Status.NOT_MET,
    Verdict.NEEDS_INFORMATION: Status.UNKNOWN,
}


def as_interval(bounds: Bounds) -> Interval:
    """JSON has null for a bound that does not exist."""
    lower, upper = bounds
    return Interval(lower, math.inf if upper is None else upper)


class Rate(Struct, frozen=True):
    value: float
    events: int
    hours: float
    method: Method
    lower: float
    upper: float | None
    intervals: dict[Method, Bounds]
    p_at_least: dict[float, float]
    severity: str = ""

    @property
    def interval(self) -> Interval:
        return as_interval((self.lower, self.upper))

    @property
    def clustered(self) -> Interval:
        return as_interval(self.intervals[Method.CLUSTERED])

    @property
    def grade(self) -> str:
        return self.severity.replace("-", " ")


class Verdicts(Struct, frozen=True):
    standard: Verdict
    inclusive: Verdict
    exclusive: Verdict
    robust: bool
    policy: Policy
    verdict: Verdict

    @property
    def at_a_glance(self) -> str:
        is_firm = self.robust or self.verdict is Verdict.NEEDS_INFORMATION
        return self.verdict.words.capitalize() + ("" if is_firm else ", but uncertain")

    @property
    def by_policy(self) -> dict[Policy, Verdict]:
        return dict(zip(Policy, (self.standard, self.inclusive, self.exclusive), strict=True))


class Near(Struct, frozen=True):
    """A threshold on which a verdict turns."""

    measure: str
    threshold: float


class Ruling(Verdicts, frozen=True):
    title: str
    version: str
    formula: str
    thresholds: dict[str, tuple[float, ...]]
    criteria: tuple[Finding, ...]
    missing: tuple[str, ...]
    settling: tuple[Near, ...]
    notes: tuple[str, ...]

    @property
    def judged(self) -> list[Finding]:
        """The criteria that the formula numbers."""
        return [each for each in self.criteria if each.status is not Status.NOT_DOCUMENTED]

    @property
    def grounds(self) -> list[Finding]:
        """The criteria that point the way of the verdict."""
        return [each for each in self.judged if each.status is _GROUNDS.get(self.verdict)] or self.judged


class Portion(Struct, frozen=True):
    """A night, the time on treatment, or one scorer's reading."""

    indices: dict[Index, Rate]
    start: datetime | None = None
    decisions: dict[str, Verdicts] = {}


class Scorers(Struct, frozen=True):
    scorers: dict[str, Portion]
    intervals: dict[Index, Bounds]
    disputed: tuple[str, ...]


class Versions(Struct, frozen=True):
    digest: str
    method_version: str


class Result(Struct, frozen=True):
    id: str
    patient: str | None
    date: date | None
    study_type: StudyType
    preliminary: bool
    child: bool
    confidence: float
    method: Method
    sides: Sides
    indices: dict[Index, Rate]
    decisions: dict[str, Ruling]
    headline: str
    cautions: tuple[str, ...]
    conclusion: str
    ledger: Ledger
    basis: Versions
    nights: tuple[Portion, ...] = ()
    treated: Portion | None = None
    response: Response | None = None
    central: CentralShare | None = None
    staging: Staging | None = None
    panel: Scorers | None = None

    @property
    def lead(self) -> Index:
        """The index that the conclusion speaks of. It may be absent from `indices`."""
        if self.study_type is StudyType.HOME_TEST:
            return Index.REI
        return Index.OAHI if self.child and Index.OAHI in self.indices else Index.AHI

    @property
    def grades_from(self) -> tuple[float, ...]:
        return CHILD_THRESHOLDS if self.child else ADULT_THRESHOLDS

    @property
    def shared_notes(self) -> dict[str, str]:
        """A letter for each note that several verdicts carry, so that it is printed once."""
        applied = (each for each in self.decisions.values() if each.verdict is not Verdict.NOT_APPLICABLE)
        uses = Counter(note for ruling in applied for note in ruling.notes)
        return dict(zip((note for note in uses if uses[note] > 1), ascii_uppercase, strict=False))

    def thresholds_of(self, index: Index) -> set[float]:
        """The values that a figure of this index must not be rounded onto."""
        measure = Index.AHI if index is Index.REI else index
        return set(self.grades_from).union(*(r.thresholds.get(measure, ()) for r in self.decisions.values()))


def read_result(plain: dict[str, Any]) -> Result:
    # These two share their types with the analysis, where a missing bound is infinity.
    if (response := plain.get("response")) and response["upper"] is None:
        plain = plain | {"response": response | {"upper": math.inf}}
    if staging := plain.get("staging"):
        plain = plain | {"staging": staging | {"ahi": list(as_interval(staging["ahi"]))}}
    return msgspec.convert(plain, Result, str_keys=True)
