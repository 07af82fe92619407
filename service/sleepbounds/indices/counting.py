"""Counting the events of one part of a study for every measure."""

from collections.abc import Iterator

import numpy as np

from sleepbounds.indices.clock import Clock
from sleepbounds.indices.parts import Part
from sleepbounds.indices.reported import add_reported
from sleepbounds.indices.sorting import EventSet, by_type, four_percent, share, three_percent_or_arousal
from sleepbounds.indices.tally import Doubt, RateTally, Tally, certain, without_reras
from sleepbounds.stats import Night
from sleepbounds.study import EventKind as Kind
from sleepbounds.study import Events, Family, HypopneaRule, Index, Position, RuleRate, Share, Stage, StudyType
from sleepbounds.study.values import AROUSAL_NOT_STATED, Mask
from sleepbounds.study.vocabulary import KINDS_OF, NON_SUPINE, NREM, NUMBER_OF

_BREATHING, _LEGS = KINDS_OF[Family.BREATHING], KINDS_OF[Family.LEG_MOVEMENTS]
_OBSTRUCTIVE = (Kind.OBSTRUCTIVE_APNEA, Kind.MIXED_APNEA, Kind.OBSTRUCTIVE_HYPOPNEA, Kind.HYPOPNEA)
_UNTIMED = -1


class _Counted:
    """The events that count, with their onsets on the part's clock. A count gives that many without one."""

    def __init__(self, part: Part) -> None:
        timed, rows = part.scoring.events, part.counted
        mark, desaturation, arousal = timed.mark[rows], timed.desaturation[rows], timed.arousal[rows]
        onset_ms = np.full(len(mark), _UNTIMED) if part.placing is None else part.placing.onset_ms[rows]
        # No series can be found in a count of leg movements, and no index counts arousals.
        counts = {k: n for k, n in part.scoring.standing_counts.items() if k not in (*_LEGS, Kind.AROUSAL)}
        if extra := sum(counts.values()):
            mark = np.append(mark, np.repeat([NUMBER_OF[kind] for kind in counts], list(counts.values())))
            onset_ms = np.append(onset_ms, np.full(extra, _UNTIMED))
            desaturation = np.append(desaturation, np.full(extra, np.nan))
            arousal = np.append(arousal, np.full(extra, AROUSAL_NOT_STATED, np.int8))
        self.events = Events(mark, onset_ms, onset_ms, desaturation, arousal)
        self._clock_ms = part.clock_ms

    def night(self, rows: Mask) -> Night:
        onsets_ms = self.events.start_ms[rows]
        timed = not len(onsets_ms) or onsets_ms[-1] != _UNTIMED
        return Night(len(onsets_ms), self._clock_ms, onsets_ms if timed else None)

    def of_kinds(self, kinds: tuple[Kind, ...]) -> RateTally:
        return certain(self.night(self.events.among(kinds)))

    def of_set(self, events: EventSet) -> RateTally:
        least = self.night(events.surely)
        doubtful = int(np.count_nonzero(events.possibly)) - least.events
        if not doubtful:
            return certain(least)
        return RateTally(least, self.night(events.possibly), Doubt(events.missing, doubtful))


def count(part: Part) -> Tally:
    tally = Tally({}, {}, {})
    if not part.clock_ms:
        return tally
    counted, scoring = _Counted(part), part.scoring
    if Family.BREATHING in scoring.scored:
        _count_breathing(part, counted, tally)
        if part.is_staged and tally.rates[Index.AHI].least.onsets_ms is not None:
            tally.rates.update(_by_stage_and_position(part))
    if Family.DESATURATIONS in scoring.scored:
        tally.rates[Index.ODI] = counted.of_kinds((Kind.DESATURATION,))
    if Family.LEG_MOVEMENTS in scoring.scored and not any(
        part.scoring.standing_counts.get(kind) for kind in _LEGS
    ):
        tally.rates[Index.PLMI] = counted.of_kinds(_LEGS)
    if scoring.reported and part.recording.pap_start_ms is None:
        add_reported(part, tally)
    return tally


def _count_breathing(part: Part, counted: _Counted, tally: Tally) -> None:
    events, rule = counted.events, part.recording.hypopnea_rule
    breathing = by_type(events, _BREATHING, ())
    medicare = four_percent(events, rule)
    obstructive = by_type(events, _OBSTRUCTIVE, (Kind.APNEA,))
    central = by_type(events, (Kind.CENTRAL_APNEA, Kind.CENTRAL_HYPOPNEA), (Kind.APNEA, Kind.HYPOPNEA))
    rates = tally.rates
    rates[Index.AHI] = counted.of_set(breathing)
    rates[Index.AHI_4] = counted.of_set(medicare)
    rates[Index.AHI_3A] = counted.of_set(three_percent_or_arousal(events, rule))
    if rule is HypopneaRule.FOUR_PERCENT:
        rates[Index.AHI_3A] = RateTally(rates[Index.AHI_3A].least, None, Doubt("a scoring by the 3% rule"))
    rates[Index.OAHI] = counted.of_set(obstructive)
    rates[Index.CAI] = counted.of_set(by_type(events, (Kind.CENTRAL_APNEA,), (Kind.APNEA,)))
    rates[Index.CAHI] = counted.of_set(central)
    rates[RuleRate.CAHI_4] = counted.of_set(central & medicare)
    if Family.RERAS in part.scoring.scored and part.study_type is not StudyType.HOME_TEST:
        reras = events.among((Kind.RERA,))
        rates[Index.RDI] = counted.of_set(breathing.plus(reras))
        rates[RuleRate.OBSTRUCTIVE_RDI] = counted.of_set(obstructive.plus(reras))
    else:
        rates[RuleRate.OBSTRUCTIVE_RDI] = without_reras(rates[Index.OAHI], part.study_type)

    central_or_mixed = by_type(events, (Kind.CENTRAL_APNEA, Kind.MIXED_APNEA), (Kind.APNEA,))
    tally.shares[Share.CENTRAL] = share(central, breathing)
    tally.shares[Share.CENTRAL_4] = share(central, medicare)
    tally.shares[Share.CENTRAL_OR_MIXED_4] = share(central_or_mixed, medicare)


def _by_stage_and_position(part: Part) -> Iterator[tuple[Index, RateTally]]:
    """An event's stage is that of the first sleep it overlaps; its position is that at its onset."""
    assert part.clock is not None and part.placing is not None
    scoring = part.scoring
    rows = part.counted & scoring.events.among(_BREATHING)
    onset_ms, first_sleep_ms = scoring.events.start_ms[rows], part.placing.first_contact_ms[rows]
    subsets: list[tuple[Index, Clock, Mask]] = []
    if not scoring.stages.has((Stage.ASLEEP,)):
        for index, stages in ((Index.AHI_REM, (Stage.REM,)), (Index.AHI_NREM, NREM)):
            clock = Clock.during(scoring.stages, stages)
            clock = clock if part.recording.pap_start_ms is None else clock.within(part.clock)
            subsets.append((index, clock, clock.runs_at(first_sleep_ms)))
    if len(scoring.positions):
        for index, positions in ((Index.AHI_SUPINE, (Position.SUPINE,)), (Index.AHI_NONSUPINE, NON_SUPINE)):
            lying = Clock.during(scoring.positions, positions)
            subsets.append((index, lying.within(part.clock), lying.runs_at(onset_ms)))
    for index, clock, chosen in subsets:
        if total_ms := clock.total_ms:
            onsets_ms = clock.place(first_sleep_ms[chosen], first_sleep_ms[chosen]).onset_ms
            yield index, certain(Night(len(onsets_ms), total_ms, onsets_ms))
