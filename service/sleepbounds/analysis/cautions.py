"""What a reader must know before trusting the number, and what the ledger notes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sleepbounds.analysis.measurement import Measurement
from sleepbounds.indices import Part
from sleepbounds.indices.remarks import counting_cautions, counting_notes
from sleepbounds.indices.reported import REPORTED_TOLERANCE, lacks_central_count, sleep_behind
from sleepbounds.indices.tally import SHORTEST_SUBSET_MINUTES
from sleepbounds.result.wording import CLOCKS, bounds
from sleepbounds.rules import show_number
from sleepbounds.rules.figures import clock_name
from sleepbounds.stats import MS_PER_HOUR, Interval
from sleepbounds.stats.values import per_hour, totals
from sleepbounds.study import MEASURES, Family, Index, Share, Study, StudyType
from sleepbounds.study.assembly.misplaced import fits_an_hour_off
from sleepbounds.study.vocabulary import (
    ADULT_THRESHOLDS,
    APNEAS,
    BREATHING,
    CHILD_THRESHOLDS,
    HYPOPNEAS,
    same_events,
)

ON_THERAPY = "this study was made on therapy, so it shows residual events and not the untreated disorder"

# Real nights rarely have this many apneas and hypopneas in wake.
_FEWEST_IN_WAKE, _SHARE_IN_WAKE = 5, 0.08
_FEWEST_TO_BE_MOST = 3
_SHORT_HOURS, _SHORT_TREATED_HOURS = 2, 1
_FEWEST_CENTRAL = 5
_UNSEEN_RATES = (16, 100)
"""Rates that are supposed for unscored events: enough to pass any threshold, and to leave any range."""
_SLEEP_TIME_TOLERANCE_MS = 5 * 60_000


class Caution(NamedTuple):
    clause: str
    """The clauses are joined into the conclusion's first sentence."""
    events: tuple[int, ...] = ()
    """For a doubt about the input, numbers of breathing events by which the count could be off."""


def cautions(measurement: Measurement, treated: Measurement | None, is_child: bool) -> Iterator[Caution]:
    counted = [
        part
        for part, tally in zip(measurement.parts, measurement.tallies, strict=True)
        if Index.AHI not in tally.reported
    ]
    yield from _losses(counted)
    yield from map(Caution, _circumstances(measurement, treated, is_child))
    unseen = tuple(round(rate * measurement.hours) for rate in _UNSEEN_RATES)
    for clause in dict.fromkeys(clause for part in measurement.parts for clause in counting_cautions(part)):
        yield Caution(clause, (*unseen, *(-events for events in unseen)))
    if any(map(_apneas_only, counted)):
        yield Caution("there is no sign that hypopneas were scored, so the index may be too low", unseen)
    if any(map(_hypopnea_count_only, counted)):
        yield Caution("there is a count of hypopneas but none of apneas, so the index may be too low", unseen)
    if any(map(lacks_central_count, counted)):
        yield Caution(
            "the lab reported central events but no count of them, so the index may be too low", unseen
        )
    for index, reported, ours in _differences(measurement):
        if index in (Index.AHI, Index.REI):
            clause = (
                f"the lab reported an {index.upper()} of {reported:g}/h, but its events give {ours:.1f}/h"
            )
            yield Caution(clause, (round((reported - ours) * measurement.hours),))


def _circumstances(measurement: Measurement, treated: Measurement | None, is_child: bool) -> Iterator[str]:
    study_type, pool = measurement.study_type, measurement.pool
    if study_type is StudyType.ON_THERAPY:
        yield ON_THERAPY
    parts = (*measurement.parts, *(treated.parts if treated else ()))
    stood_in = [bool((density := part.recording.hypnodensity) and density.stands_in) for part in parts]
    if any(stood_in):
        where = "" if all(stood_in) else " on some nights"
        yield f"no sleep stages were scored{where}, so the most likely stages of the hypnodensity stand in"
    if measurement.hours < _SHORT_HOURS:
        hours = show_number(measurement.hours, (1, _SHORT_HOURS))
        yield f"there was only {hours} h of {clock_name(study_type)}, under 2 h"
    least_rate = (CHILD_THRESHOLDS if is_child else ADULT_THRESHOLDS)[0]
    own, share = _central_rate(measurement, least_rate), pool.shares.get(Share.CENTRAL)
    if own and study_type is StudyType.ON_THERAPY:
        yield f"there were central events on therapy ({own})"
    elif own and share and 2 * share.least.part > share.least.whole:
        yield f"the events were mostly central ({share.least.part} of {share.least.whole})"
    if treated and treated.hours < _SHORT_TREATED_HOURS:
        yield f"{int(60 * treated.hours)} min of sleep on therapy is too little to judge it by"
    if treated and (on_therapy := _central_rate(treated, least_rate)):
        yield f"central events {'persisted' if own else 'emerged'} on therapy ({on_therapy})"
    if len({part.recording.hypopnea_rule for part in measurement.parts} - {None}) > 1:
        yield "the nights were scored by different hypopnea rules"


def _central_rate(measurement: Measurement, least_rate: float) -> str | None:
    """As in `CAI 18.0/h`, if there are enough central events to matter."""
    rates = measurement.pool.rates
    # The CAI is named unless central hypopneas add to it.
    known = [(totals(rates[index].least), index) for index in (Index.CAI, Index.CAHI) if index in rates]
    (events, clock_ms), index = max(known, key=lambda each: each[0][0], default=((0, 1), Index.CAI))
    if events < _FEWEST_CENTRAL or (rate := per_hour(events, clock_ms)) < least_rate:
        return None
    return f"{MEASURES[index].name} {show_number(rate, (least_rate,))}/h"


def ledger_notes(study: Study, measurement: Measurement) -> Iterator[str]:
    yield from study.notes
    yield from dict.fromkeys(note for part in measurement.parts for note in counting_notes(part))
    for index, reported, ours in _differences(measurement):
        name = MEASURES[index].name
        yield f"The reported {name} of {reported:g}/h differs from the {ours:.2f}/h that the events give."
    for part in measurement.parts:
        yield from _on_part(part, measurement)
    if measurement.pool.reported:
        yield "Event counts were recovered from the reported indices and the time that they refer to."
    if study.day is None and study.facts.age:
        yield "The study has no date, so the patient's age is that on the day it was received."
    for index in (Index.AHI_3A, Index.AHI_4, Index.OAHI, Index.CAI, Index.CAHI, Index.ODI_4):
        rate = measurement.pool.rates.get(index)
        if (
            rate
            and rate.doubt
            and (measurement.study_type is not StudyType.HOME_TEST or index is Index.ODI_4)
        ):
            name, found = MEASURES[index].name, measurement.ranges.get(index)
            if found and found.most:
                span = bounds(Interval(found.least.value, found.most.value), ADULT_THRESHOLDS)
                yield f"The {name} lies in the range {span}/h; an exact figure needs {rate.doubt}."
            else:
                yield f"No {name} is given; it needs {rate.doubt}."
    stated = {of for part in measurement.parts for of in part.recording.lab_figures}
    for figure in sorted(stated - measurement.lab_figures.keys()):
        yield f"The {MEASURES[figure].name} is unknown, since only some nights report it."
    for index, ms in measurement.pool.too_short.items():
        minutes = show_number(ms / 60_000, (0, SHORTEST_SUBSET_MINUTES)) if ms else "0"
        why = f"{minutes} minutes of {CLOCKS[index]} is under the {SHORTEST_SUBSET_MINUTES} that it takes"
        yield f"No {MEASURES[index].name} is given: {why}."


def _on_part(part: Part, measurement: Measurement) -> Iterator[str]:
    scoring, stated_ms = part.scoring, part.scoring.total_sleep_ms
    if (
        part.is_staged
        and stated_ms is not None
        and abs(stated_ms - scoring.sleep_ms) > _SLEEP_TIME_TOLERANCE_MS
    ):
        stated, staged = stated_ms / MS_PER_HOUR, scoring.sleep_ms / MS_PER_HOUR
        yield f"The stated sleep time is {stated:.2f} h, but the stages give {staged:.2f} h, which is used."
    if len(measurement.parts) > 1 and not part.has_breathing:
        yield f"Breathing was not scored in the recording of {part.recording.start}, so it adds no time."
    for index in scoring.reported:
        if measurement.study_type.counted_as(index) not in (
            *measurement.pool.rates,
            *measurement.pool.too_short,
        ):
            yield f"The reported {MEASURES[index].name} was not used: its time is not known."


def _differences(measurement: Measurement) -> Iterator[tuple[Index, float, float]]:
    """Each index that the lab reported and the events do not bear out."""
    for part, tally in zip(measurement.parts, measurement.tallies, strict=True):
        for index, reported in part.scoring.reported.items():
            rate = tally.rates.get(measurement.study_type.counted_as(index))
            if rate and rate.doubt is None and rate.least.clock_ms and index not in tally.reported:
                ours = rate.least.events * MS_PER_HOUR / (sleep_behind(index, part) or rate.least.clock_ms)
                if abs(ours - reported) > REPORTED_TOLERANCE:
                    yield index, reported, ours


def _losses(parts: Sequence[Part]) -> Iterator[Caution]:
    """Apneas and hypopneas that the lab sent and that did not enter the index."""
    timed = missing = unplaced = 0
    for part in parts:
        scoring, events = part.scoring, part.scoring.events
        breathing = events.among(BREATHING) & part.on_this_side
        lost = breathing & ~part.in_sleep
        timed, missing = timed + int(np.count_nonzero(breathing)), missing + int(np.count_nonzero(lost))
        if not part.recording.artifacts:  # an event in wake or in artifact is rightly left out
            unplaced += int(np.count_nonzero(lost & (~part.in_wake | part.outside)))
        for kind in BREATHING if scoring.counts else ():
            alike, stated = int(events.among(same_events(kind)).sum()), scoring.counts.get(kind, 0)
            if alike and (stated - alike) * MS_PER_HOUR > REPORTED_TOLERANCE * part.clock_ms:
                clause = f"the lab's count of {kind} is {stated}, but only {alike} timed ones count"
                yield Caution(clause, (stated - alike,))
    in_wake = 0 if any(part.recording.artifacts for part in parts) else missing - unplaced
    is_most = missing >= _FEWEST_TO_BE_MOST and 2 * missing > timed
    is_many = in_wake >= _FEWEST_IN_WAKE and in_wake > _SHARE_IN_WAKE * timed
    staged = [part for part in parts if part.is_staged]
    if is_most or is_many or (in_wake and any(map(_may_be_an_hour_off, staged))):
        where = "staged sleep" if staged else "the time analysed"
        clause = f"{missing} of the {timed} apneas and hypopneas lie outside {where} and are not counted"
        yield Caution(clause, (missing,))
    elif unplaced:
        where = "in time with no sleep stage" if staged else "outside the recording"
        lie, are = ("lies", "is") if unplaced == 1 else ("lie", "are")
        clause = f"{unplaced} of the {timed} apneas and hypopneas {lie} {where} and {are} not counted"
        yield Caution(clause, (unplaced,))


def _may_be_an_hour_off(part: Part) -> bool:
    lost = part.scoring.events.among(BREATHING) & part.on_this_side & ~part.in_sleep
    return bool(lost.any()) and fits_an_hour_off(part.scoring)


def _apneas_only(part: Part) -> bool:
    scoring = part.scoring
    from_events = scoring.has(APNEAS) or (Family.BREATHING in scoring.scored and not scoring.reported)
    return from_events and not scoring.has(HYPOPNEAS) and scoring.declared.isdisjoint(HYPOPNEAS)


def _hypopnea_count_only(part: Part) -> bool:
    """A timed night may well have no apneas. A list of counts that lacks them is more likely incomplete."""
    scoring = part.scoring
    lacks_apneas = not scoring.has(APNEAS) and scoring.declared.isdisjoint(APNEAS) and not scoring.reported
    return lacks_apneas and not scoring.standing_counts.keys().isdisjoint(HYPOPNEAS)
