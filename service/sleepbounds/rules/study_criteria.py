"""Criteria on what the study measured: a rate, a share or a number of events."""

import math

from msgspec import Struct

from sleepbounds.rules.evidence import Evidence, Measured
from sleepbounds.rules.figures import NOT_SCORED, clock_name, counted, measure_name
from sleepbounds.rules.limits import Limits
from sleepbounds.rules.truth import (
    EVERY_VIEW,
    INCLUSIVE,
    STANDARD,
    UNKNOWN,
    Status,
    Truth,
    Views,
    status_in,
    truth_of,
)
from sleepbounds.study import Measure

SHORT_STUDY_HOURS = 1.0
"""Below this, an interval is too wide to qualify anyone: no events in 15 minutes has a bound of 17/h."""


class MeasureCriterion(Struct, frozen=True):
    text: str
    measure: Measure
    limits: Limits
    point_estimate_only: bool
    otherwise_needs: str | None
    """With this, failing the criterion never denies: it asks for what is named here."""

    def truth(self, evidence: Evidence) -> Truth:
        measured = evidence.measures.get(self.measure)
        if measured is None:
            return UNKNOWN
        with_least, with_most, possibly = self._views(measured)
        if evidence.hours < SHORT_STUDY_HOURS:
            with_least = with_least if with_least & STANDARD else 0
            with_most = with_most if with_most & STANDARD else 0
        return truth_of(with_least, with_most, EVERY_VIEW if self.otherwise_needs else possibly)

    def _views(self, measured: Measured) -> tuple[Views, Views, Views]:
        limits, least, most = self.limits, measured.least, measured.most
        least_high, least_low = limits.high_enough(least), limits.low_enough(least)
        if most is least:
            most_high, most_low = least_high, least_low
        elif most is None:
            most_high, most_low = EVERY_VIEW, EVERY_VIEW if limits.highest == math.inf else 0
        else:
            most_high, most_low = limits.high_enough(most), limits.low_enough(most)
        # Too low with the doubtful events out and too high with them in: a value between may pass.
        possibly = (least_high | most_high) & (least_low | most_low)
        views = least_high & least_low, most_high & most_low, possibly
        if self.point_estimate_only:
            return _as_standard(views[0]), _as_standard(views[1]), _as_standard(possibly)
        return views

    def missing(self, evidence: Evidence, view: Views) -> list[str]:
        measured = evidence.measures.get(self.measure)
        if measured is None:
            return [_not_scored(self.measure, evidence)]
        truth = truth_of(*self._views(measured))
        wanted = []
        if view == INCLUSIVE and evidence.hours < SHORT_STUDY_HOURS:
            if status_in(view, truth) is not Status.NOT_MET and not self.point_estimate_only:
                wanted.append(f"at least one hour of {clock_name(evidence.study_type)}")
            view = STANDARD
        status = status_in(view, truth)
        if status is Status.UNKNOWN:
            wanted.append(_doubt(self.measure, evidence))
        if status is Status.NOT_MET and self.otherwise_needs:
            wanted.append(self.otherwise_needs)
        return wanted


class EventsCriterion(Struct, frozen=True):
    """The events that were seen. No policy changes their number."""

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
        return truth_of(
            EVERY_VIEW * limits.admit(least), EVERY_VIEW * limits.admit(most), EVERY_VIEW * possible
        )

    def figure(self, evidence: Evidence) -> str:
        measured = evidence.measures.get(self.measure)
        if measured is None:
            return NOT_SCORED
        least = measured.least.events
        if measured.most is None:
            return f"at least {counted(least, 'event')}"
        most = measured.most.events
        return counted(least, "event") if least == most else f"between {least} and {most} events"

    def missing(self, evidence: Evidence, view: Views) -> list[str]:
        if self.measure not in evidence.measures:
            return [_not_scored(self.measure, evidence)]
        return [_doubt(self.measure, evidence)]


def _as_standard(views: Views) -> Views:
    return EVERY_VIEW if views & STANDARD else 0


def _not_scored(measure: Measure, evidence: Evidence) -> str:
    return f"the {measure_name(measure, evidence.study_type)} ({NOT_SCORED})"


def _doubt(measure: Measure, evidence: Evidence) -> str:
    return evidence.measures[measure].doubt or f"the exact {measure_name(measure, evidence.study_type)}"
