"""Criteria on what the study measured: a rate, a share, a plain figure or a number of events."""

import math

from msgspec import Struct

from sleepbounds.rules.evidence import Evidence, Measured
from sleepbounds.rules.figures import clock_name, counted, measure_name, show_measure
from sleepbounds.rules.limits import Limits
from sleepbounds.rules.truth import (
    ALWAYS,
    FALSE,
    INCLUSIVE,
    NEVER,
    STANDARD,
    TRUE,
    UNKNOWN,
    Status,
    Truth,
    View,
    met_from,
    status_of,
)
from sleepbounds.study import MEASURES, Measure

SHORT_STUDY_HOURS = 1.0
"""Below this, an interval is too wide to qualify anyone: no events in 15 minutes has a bound of 17/h."""


class MeasureCriterion(Struct, frozen=True):
    text: str
    measure: Measure
    limits: Limits
    point_estimate_only: bool
    otherwise_needs: str | None
    """If set, failing the criterion denies nothing, and this text is listed as missing information."""

    def truth(self, evidence: Evidence) -> Truth:
        measured = evidence.measures.get(self.measure)
        if measured is None:
            return UNKNOWN
        truth = self._compare(measured, is_short=evidence.hours < SHORT_STUDY_HOURS)
        return truth | UNKNOWN if self.otherwise_needs else truth

    def truth_at(self, value: float) -> Truth:
        """The criterion's truth if the measure were known to have this value."""
        return TRUE if self.limits.admit(value) else UNKNOWN if self.otherwise_needs else FALSE

    def _compare(self, measured: Measured, is_short: bool = False) -> Truth:
        limits, least, most = self.limits, measured.least, measured.most
        least_high, least_low = limits.high_enough(least), limits.low_enough(least)
        with_least = with_most = possibly = max(least_high, least_low)
        if most is not least:
            most_high = limits.high_enough(most) if most else ALWAYS
            most_low = limits.low_enough(most) if most else _in_every_view(limits.highest == math.inf)
            with_most = max(most_high, most_low)
            # A rate may be too low without the doubtful events and too high with them. One between may pass.
            possibly = max(min(least_high, most_high), min(least_low, most_low))
        if self.point_estimate_only:
            return met_from(*(_in_every_view(view <= STANDARD) for view in (with_least, with_most, possibly)))
        if is_short:
            with_least, with_most = (view if view <= STANDARD else NEVER for view in (with_least, with_most))
        return met_from(with_least, with_most, possibly)

    def missing(self, evidence: Evidence, view: View) -> list[str]:
        measured = evidence.measures.get(self.measure)
        if measured is None:
            return [_not_scored(self.measure, evidence)]
        truth = self._compare(measured)
        wanted = []
        if view == INCLUSIVE and evidence.hours < SHORT_STUDY_HOURS:
            if status_of(truth, view) is not Status.NOT_MET and not self.point_estimate_only:
                wanted.append(f"at least one hour of {clock_name(evidence.study_type)}")
            view = STANDARD
        status = status_of(truth, view)
        if status is Status.UNKNOWN:
            wanted.append(_doubt(self.measure, evidence))
        if status is Status.NOT_MET and self.otherwise_needs:
            wanted.append(self.otherwise_needs)
        return wanted


class EventsCriterion(Struct, frozen=True):
    """A limit on the number of events. A count has no interval, so every policy judges it alike."""

    text: str
    measure: Measure
    limits: Limits

    def truth(self, evidence: Evidence) -> Truth:
        measured = evidence.measures.get(self.measure)
        if measured is None:
            return UNKNOWN
        least, most = measured.least.events, measured.most.events if measured.most else math.inf
        limits = self.limits
        possible = least <= limits.highest and most >= limits.lowest
        return met_from(*map(_in_every_view, (limits.admit(least), limits.admit(most), possible)))

    def truth_at(self, events: float) -> Truth:
        return TRUE if self.limits.admit(events) else FALSE

    def figure(self, evidence: Evidence) -> str:
        measured = evidence.measures.get(self.measure)
        if measured is None:
            return MEASURES[self.measure].absent
        least = measured.least.events
        if measured.most is None:
            return f"at least {counted(least, 'event')}"
        most = measured.most.events
        return counted(least, "event") if least == most else f"between {least} and {most} events"

    def missing(self, evidence: Evidence, view: View) -> list[str]:
        if self.measure not in evidence.measures:
            return [_not_scored(self.measure, evidence)]
        return [_doubt(self.measure, evidence)]


class TreatedCriterion(Struct, frozen=True):
    """A criterion that is applied to the study's time on therapy."""

    text: str
    inner: MeasureCriterion | EventsCriterion

    def truth(self, evidence: Evidence) -> Truth:
        return self.inner.truth(evidence.treated) if evidence.treated else UNKNOWN

    def figure(self, evidence: Evidence) -> str:
        inner, treated = self.inner, evidence.treated
        assert treated, "the rule is not applicable without it"
        if isinstance(inner, EventsCriterion):
            return f"on therapy, {inner.figure(treated)}"
        return f"on therapy, {show_measure(inner.measure, treated, inner.limits.thresholds)}"

    def missing(self, evidence: Evidence, view: View) -> list[str]:
        assert evidence.treated, "the rule is not applicable without it"
        return [f"{each} on therapy" for each in self.inner.missing(evidence.treated, view)]


def _in_every_view(is_met: bool) -> View:
    return ALWAYS if is_met else NEVER


def _not_scored(measure: Measure, evidence: Evidence) -> str:
    return f"the {measure_name(measure, evidence.study_type)} ({MEASURES[measure].absent})"


def _doubt(measure: Measure, evidence: Evidence) -> str:
    return evidence.measures[measure].doubt or f"the exact {measure_name(measure, evidence.study_type)}"
