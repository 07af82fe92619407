"""The parts of a result, unrounded.

Sealed results are decoded into these for as long as they are kept. So a field is never renamed or removed,
and a new one needs a default.
"""

from collections import Counter
from collections.abc import Collection
from datetime import date, datetime
from enum import StrEnum
from functools import cached_property
from string import ascii_uppercase
from typing import Any, Self

import msgspec
from msgspec import UNSET, Struct, UnsetType

from sleepbounds.indices import Ledger
from sleepbounds.result.heading import Heading
from sleepbounds.result.night import Dependence, Pattern, Sleep
from sleepbounds.result.rates import Bounds, Lead, Rate, RateRange, as_interval
from sleepbounds.result.rulings import Ruling
from sleepbounds.rules import Verdict, Verdicts, measure_name
from sleepbounds.stats import Interval, Method, Sides
from sleepbounds.study import MEASURES, HypopneaRule, Index, LabFigure, StudyType
from sleepbounds.study.vocabulary import ADULT_THRESHOLDS, CHILD_THRESHOLDS

VERSION = 2


_SEALED_ONLY = ("version", "heading", "texts", "hypopnea_rule")


class Portion(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A night, the time on treatment, or one scorer's reading."""

    start: datetime | UnsetType | None = UNSET
    indices: dict[Index, Rate]
    decisions: dict[str, Verdicts] = {}
    ledger: Ledger | None = None
    sleep: Sleep | None = None
    reported: dict[LabFigure, float | bool] = {}


class Scorers(Struct, frozen=True):
    scorers: dict[str, Portion]
    intervals: dict[Index, Bounds]
    """Each interval holds both sampling error and the spread between scorers."""
    disputed: tuple[str, ...]
    """The rules under which the scorers' verdicts differ."""


class Response(Struct, frozen=True, omit_defaults=True):
    """The rate on treatment as a part of the rate before it."""

    index: Index
    before: float
    after: float
    ratio: float | None
    """None where there were no events before."""
    lower: float
    upper: float | None
    p_halved: float | None
    sher: bool | None
    """Sher's criterion for surgery: at most half of what it was, and under 20 an hour.
    None on therapy, and for a child."""
    sher_uncertain: bool | None
    on_therapy: bool = False
    hours_after: float | None = None
    index_after: Index | None = None
    """Set only where a home test is compared with a polysomnogram."""
    cautions: tuple[str, ...] = ()

    @property
    def interval(self) -> Interval:
        return as_interval((self.lower, self.upper))


class CentralShare(Struct, frozen=True):
    value: float
    lower: float
    upper: float
    p_central_apnea: float
    """The probability that a retest has both a CAHI of 5 or more and a share over one half."""


class StagingSource(StrEnum):
    HYPNOGRAM = "hypnogram"
    HYPNODENSITY = "hypnodensity"


class Staging(Struct, frozen=True, omit_defaults=True):
    """What another scorer's hypnogram could give, with the same scored events."""

    model_version: str
    sleep_hours: Interval
    rem_hours: Interval
    ahi: Interval
    could_change_verdict: bool
    source: StagingSource = StagingSource.HYPNOGRAM
    stages_stand_in: bool = False
    """Nobody scored stages, so the hypnodensity's most likely ones were counted."""


class Versions(Struct, frozen=True):
    digest: str
    """The digest of the basis."""
    method_version: str


class Texts(Struct, frozen=True):
    """Sealed as worded, so that a later release sends a result in the words that it was made with."""

    addendum: str = ""
    reasons: dict[str, str] = {}
    """By rule, the verdict criterion by criterion."""


class Result(Struct, frozen=True, dict=True, kw_only=True, omit_defaults=True):
    version: int = 1
    """Version 1 was sealed without `heading`, `texts` and `hypopnea_rule`."""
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
    focus: tuple[str, ...] = ()
    """The rules that a report gives in full, the headline first. Empty in version 1, which gave all."""
    lead: Lead | None = None
    """Method version 1 gave none, so read it through `leading`."""
    ranges: dict[Index, RateRange] = {}
    """The range of each index that is absent from `indices` because some hypopneas lack a depth."""
    nights: tuple[Portion, ...] = ()
    treated: Portion | None = None
    response: Response | None = None
    central: CentralShare | None = None
    staging: Staging | None = None
    panel: Scorers | None = None
    sleep: Sleep | None = None
    reported: dict[LabFigure, float | bool] = {}
    """The lab's own figures."""
    positional: Dependence | None = None
    rem_related: Dependence | None = None
    hypopnea_rule: HypopneaRule | None = None
    """None unless all nights of the main index were scored by one stated rule."""
    heading: Heading = Heading()
    texts: Texts = Texts()

    @classmethod
    def from_json(cls, plain: dict[str, Any]) -> Self:
        return msgspec.convert(plain, cls)

    def as_json(self) -> dict[str, Any]:
        """The documented JSON as plain data: lists for tuples, text for dates, None for infinity."""
        plain = msgspec.json.decode(msgspec.json.encode(self))
        return {key: value for key, value in plain.items() if key not in _SEALED_ONLY}

    def status(self, amends: bool) -> str:
        """The FHIR status. `amends` says whether this result replaces a final one."""
        return "preliminary" if self.preliminary else "amended" if amends else "final"

    @property
    def main_index(self) -> Index:
        return self.study_type.main_index

    @property
    def lead_index(self) -> Index:
        """The index by which nights and scorers are compared. It may be absent from `indices`."""
        if self.lead:
            return Index(self.lead.measure) if self.lead.measure in self.indices else self.main_index
        return Index.OAHI if self.child and Index.OAHI in self.indices else self.main_index

    @property
    def leading(self) -> Lead | None:
        index = self.lead_index
        if self.lead or index not in self.indices:
            return self.lead
        return Lead(index, MEASURES[index].name, self.indices[index])

    @property
    def patterns(self) -> dict[Pattern, Dependence]:
        both = {Pattern.POSITIONAL: self.positional, Pattern.REM_RELATED: self.rem_related}
        return {pattern: found for pattern, found in both.items() if found}

    @property
    def grades_from(self) -> tuple[float, ...]:
        return CHILD_THRESHOLDS if self.child else ADULT_THRESHOLDS

    @property
    def portions(self) -> list[tuple[str, Portion]]:
        """The nights, the time on treatment and the scorers, each with its name."""
        named = [(f"Night {number}", night) for number, night in enumerate(self.nights, 1)]
        named += [("On treatment", self.treated)] if self.treated else []
        scorers = self.panel.scorers if self.panel else {}
        return named + [(f"Scorer {name}", own) for name, own in scorers.items()]

    @property
    def applied(self) -> list[str]:
        """The rules that apply to the study."""
        return [rule for rule, each in self.decisions.items() if each.verdict is not Verdict.NOT_APPLICABLE]

    @property
    def shared_notes(self) -> dict[str, str]:
        """A letter for each note that several rules in focus carry, so that it is printed once."""
        in_full = (rule for rule in self.applied if rule in (self.focus or self.decisions))
        uses = Counter(note for rule in in_full for note in self.decisions[rule].notes)
        return dict(zip((note for note in uses if uses[note] > 1), ascii_uppercase, strict=False))

    def thresholds_of(self, index: str) -> Collection[float]:
        """The thresholds that rounding must not carry this index onto."""
        return self._thresholds.get(self.study_type.counted_as(index), self.grades_from)

    @cached_property
    def _thresholds(self) -> dict[str, set[float]]:
        found: dict[str, set[float]] = {}
        for rule in self.applied:
            for measure, values in self.decisions[rule].thresholds.items():
                found.setdefault(self.study_type.counted_as(measure), set(self.grades_from)).update(values)
        return found

    def index_for(self, rule: str) -> Index | None:
        """The index that stands for the study under a rule: one that it judges, or else the main one."""
        judged = sorted(self.decisions[rule].thresholds, key=lambda name: not name.startswith(Index.AHI))
        return next((Index(name) for name in (*judged, self.main_index) if name in self.indices), None)

    def lead_on(self, measure: str) -> Lead | None:
        """This rate as one to open with, if the result holds it."""
        if self.leading and self.leading.measure == measure:
            return self.leading
        if measure not in self.indices and measure not in self.ranges:
            return None
        index = Index(measure)
        span = self.ranges.get(index)
        return Lead(
            index, measure_name(index, self.study_type), span.least if span else self.indices[index], span
        )
