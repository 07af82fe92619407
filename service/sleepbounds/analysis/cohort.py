"""Many studies against a threshold: the whole population and the symptomatic one, by several methods."""

from collections import Counter
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from sleepbounds.analysis.measurement import kind_of, on_the_labs_side, usable_method
from sleepbounds.analysis.panel import consensus_parts
from sleepbounds.analysis.population import PolicyVerdicts, PopulationTable, PopulationTally
from sleepbounds.errors import UnsoundError
from sleepbounds.indices import count, pool
from sleepbounds.indices.reported import night_at_rate
from sleepbounds.rules import Reading, Verdict
from sleepbounds.rules.limits import Ends, Limits
from sleepbounds.rules.patient_criteria import HIGHEST_NORMAL_EPWORTH
from sleepbounds.rules.truth import View
from sleepbounds.stats import (
    DEFAULT_METHOD,
    MS_PER_HOUR,
    Constants,
    Interval,
    Method,
    Night,
    Sample,
    Sides,
    estimate,
)
from sleepbounds.stats.checks import check_confidence, check_events, check_not_negative, check_positive
from sleepbounds.study import Index, Study, StudyType
from sleepbounds.study.assembly.facts import is_epworth
from sleepbounds.study.limits import MAX_EPWORTH, MAX_RECORDING_HOURS


class Criteria(Struct, frozen=True):
    threshold: float = 15
    symptomatic_threshold: float = 5
    method: Method = DEFAULT_METHOD
    confidence: float = 0.95
    index: Index = Index.AHI

    def __post_init__(self) -> None:
        check_positive(self.threshold, "threshold")
        check_positive(self.symptomatic_threshold, "symptomatic threshold")
        check_confidence(self.confidence)

    @property
    def methods(self) -> tuple[Method, ...]:
        """The methods that the table compares, with the chosen one first."""
        return tuple(dict.fromkeys((self.method, Method.POISSON, Method.CLUSTERED)))


class LeftOut(StrEnum):
    NO_AHI = "no_ahi"
    """The study lacks the index that is counted, which by default is the AHI."""
    ON_THERAPY = "on_therapy"


class Member(NamedTuple):
    """All that the table needs of one study."""

    sample: Sample
    reported: float | None
    """The lab's own index, where the count was recovered from it."""
    epworth: int | None


def member_of_study(study: Study, index: Index) -> Member | LeftOut:
    """Only the diagnostic part of a study counts."""
    parts = consensus_parts(study).main
    if parts[0].study_type is StudyType.ON_THERAPY:
        return LeftOut.ON_THERAPY
    pooled = pool([count(part) for part in parts])
    index = parts[0].study_type.counted_as(index)
    rate = pooled.rates.get(index)
    if rate is None or rate.doubt:
        return LeftOut.NO_AHI
    return Member(rate.least, pooled.reported.get(index), study.facts.epworth)


def member_of_figures(
    events: float | None, ahi: float | None, hours: float | None, epworth: float | None
) -> Member | LeftOut:
    """As in a Bundle, a count is preferred to a reported index."""
    if epworth is not None and not is_epworth(epworth):
        raise UnsoundError(f"must be a whole number from 0 to {MAX_EPWORTH}, not {epworth:g}", "Epworth")
    score = None if epworth is None else int(epworth)
    if events is not None:
        check_events(events)
        if events % 1:
            raise UnsoundError(f"must be a whole number, not {events:g}", "events")
        return Member((Night(int(events), _clock_ms(hours)),), None, score)
    if ahi is None:
        return LeftOut.NO_AHI
    check_not_negative(ahi, "AHI")
    night = night_at_rate(ahi, _clock_ms(hours))
    check_events(night.events)
    return Member((night,), ahi, score)


def _clock_ms(hours: float | None) -> int:
    if hours is None:
        raise UnsoundError("it is missing, and an interval needs it", "sleep time")
    if not 1 / 3600 <= hours <= MAX_RECORDING_HOURS:
        cause = f"must be above 0 and at most {MAX_RECORDING_HOURS} h, not {hours:g} h; check its unit"
        raise UnsoundError(cause, "sleep time")
    return round(hours * MS_PER_HOUR)


class Placing(NamedTuple):
    """Where one study falls. There are few kinds of these, so a Counter of them stands for any cohort."""

    method: Method
    """The method that was used. It differs from the chosen one where that cannot be applied."""
    has_epworth: bool
    whole: tuple[PolicyVerdicts, ...]
    """The verdicts by each of the criteria's methods."""
    symptomatic: tuple[PolicyVerdicts, ...]
    """Empty unless the patient is known to be symptomatic."""


Placings = Counter[Placing | LeftOut]

_POLICY_VIEWS = (View.STANDARD, View.INCLUSIVE, View.EXCLUSIVE)
_VERDICTS_IF_MET_FROM = {
    first: PolicyVerdicts(*(Verdict.ELIGIBLE if v >= first else Verdict.NOT_ELIGIBLE for v in _POLICY_VIEWS))
    for first in View
}


class Placer:
    """Compares an index with the thresholds just as a rule does."""

    def __init__(self, criteria: Criteria, constants: Constants) -> None:
        self._criteria, self._constants, self._beside = criteria, constants, criteria.methods[1:]
        self._thresholds = (criteria.threshold, criteria.symptomatic_threshold)
        self._whole, self._symptomatic = (Ends(at_least=each).rate_limits() for each in self._thresholds)

    def place(self, member: Member | LeftOut) -> Placing | LeftOut:
        if isinstance(member, LeftOut):
            return member
        method, confidence = usable_method(self._criteria.method, member.sample), self._criteria.confidence
        kind = kind_of(self._criteria.index)
        found = estimate(member.sample, (), method, confidence, Sides.BOTH, self._constants, kind=kind)
        if member.reported is not None:
            found = on_the_labs_side(found, member.reported, self._thresholds)
        intervals = (Interval(found.lower, found.upper), *(found.intervals[each] for each in self._beside))
        readings = [Reading(found.value, found.events, interval, interval) for interval in intervals]
        sleepy = member.epworth is not None and member.epworth > HIGHEST_NORMAL_EPWORTH
        symptomatic = _outcomes(readings, self._symptomatic) if sleepy else ()
        return Placing(
            found.method, member.epworth is not None, _outcomes(readings, self._whole), symptomatic
        )


def _outcomes(readings: list[Reading], limits: Limits) -> tuple[PolicyVerdicts, ...]:
    return tuple([_VERDICTS_IF_MET_FROM[limits.high_enough(reading)] for reading in readings])


class Population(Struct, frozen=True):
    threshold: float
    tables: dict[Method, PopulationTable]
    """By the chosen method first, then by `poisson` and `clustered`."""

    @property
    def table(self) -> PopulationTable:
        """By the chosen method."""
        return next(iter(self.tables.values()))


class Cohort(Struct, frozen=True):
    criteria: Criteria
    whole: Population
    symptomatic: Population
    """Those with an Epworth score over 10."""
    without_epworth: int
    """Of the whole population, those who may or may not be symptomatic."""
    left_out: dict[LeftOut, int]
    methods_used: dict[Method, int]
    """How many studies each method was used for. A study with only counts cannot have a bootstrap."""

    def as_json(self) -> dict[str, Any]:
        """The rows at the top are those of the whole population, by the chosen method."""

        def plain(population: Population) -> dict[str, Any]:
            rows = msgspec.structs.asdict(population.table)
            return {"threshold": population.threshold, **rows, "by_method": population.tables}

        result: dict[str, Any] = msgspec.to_builtins(
            {
                "index": self.criteria.index,
                "method": self.criteria.method,
                "confidence": self.criteria.confidence,
                **plain(self.whole),
                "symptomatic": plain(self.symptomatic),
                "without_epworth": self.without_epworth,
                "left_out": self.left_out,
                "methods_used": self.methods_used,
            }
        )
        return result


def cohort_from(placings: Placings, criteria: Criteria) -> Cohort:
    whole, symptomatic = ({method: PopulationTally() for method in criteria.methods} for _ in range(2))
    methods_used: Counter[Method] = Counter()
    without_epworth = 0
    for placing, studies in placings.items():
        if isinstance(placing, Placing):
            for tallies, outcomes in ((whole, placing.whole), (symptomatic, placing.symptomatic)):
                for tally, outcome in zip(tallies.values(), outcomes, strict=False):
                    tally.add(outcome, studies)
            methods_used[placing.method] += studies
            without_epworth += 0 if placing.has_epworth else studies

    def population(threshold: float, tallies: dict[Method, PopulationTally]) -> Population:
        return Population(
            threshold, {name: each.table(criteria.confidence) for name, each in tallies.items()}
        )

    return Cohort(
        criteria=criteria,
        whole=population(criteria.threshold, whole),
        symptomatic=population(criteria.symptomatic_threshold, symptomatic),
        without_epworth=without_epworth,
        left_out={reason: placings[reason] for reason in LeftOut},
        methods_used=dict(sorted(methods_used.items())),
    )
