"""Counting the events of one part of a study for every measure."""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sleepbounds.indices.clock import Clock
from sleepbounds.indices.parts import BY_POSITION, BY_STAGE, Part, divide
from sleepbounds.indices.reported import add_reported
from sleepbounds.indices.tally import (
    Doubt,
    Fraction,
    RateTally,
    ShareTally,
    Tally,
    certain,
    over,
    pool,
    without_reras,
)
from sleepbounds.stats import Night, Sample
from sleepbounds.study import EventKind as Kind
from sleepbounds.study import (
    Events,
    Family,
    HypopneaRule,
    Index,
    Rate,
    RuleRate,
    Share,
    Stage,
    Study,
    StudyType,
)
from sleepbounds.study.values import AROUSAL_NOT_STATED, Mask
from sleepbounds.study.vocabulary import APNEAS, BREATHING, HYPOPNEAS, LEG_MOVEMENTS, NUMBER_OF

_NO_DEPTH = "each hypopnea's desaturation (lacking for {})"
_NO_RULE = f"the hypopnea rule, or {_NO_DEPTH}"
_NO_TYPE = "each event's type, central or obstructive (lacking for {})"

_OBSTRUCTIVE = (Kind.OBSTRUCTIVE_APNEA, Kind.MIXED_APNEA, Kind.OBSTRUCTIVE_HYPOPNEA, Kind.HYPOPNEA)
_UNTIMED = -1


class EventSet(Struct, frozen=True, eq=False):
    """The events that an index counts. An event whose depth or type is not stated belongs only `possibly`."""

    surely: Mask
    possibly: Mask
    """Includes `surely`."""
    missing: str
    """The information that would settle the doubtful events, as a `Doubt`'s phrase."""

    def __and__(self, other: "EventSet") -> "EventSet":
        possibly = self.possibly & other.possibly
        mine, others = _count(possibly & ~self.surely), _count(possibly & ~other.surely)
        missing = self.missing if mine else other.missing
        if mine and others:
            missing = "each event's type and desaturation (lacking for {})"
        return EventSet(self.surely & other.surely, possibly, missing)

    def plus(self, events: Mask) -> "EventSet":
        return EventSet(self.surely | events, self.possibly | events, self.missing)


def by_type(events: Events, kinds: tuple[Kind, ...], untyped: tuple[Kind, ...]) -> EventSet:
    return EventSet(events.among(kinds), events.among(kinds + untyped), _NO_TYPE)


def four_percent(events: Events, rule: HypopneaRule | None) -> EventSet:
    """Apneas, and hypopneas with a fall of 4 points. A stated depth overrides the study's stated rule."""
    apneas, hypopneas = events.among(APNEAS), events.among(HYPOPNEAS)
    possibly = apneas | (hypopneas & ~(events.desaturation < 4))
    if rule is HypopneaRule.FOUR_PERCENT:
        return EventSet(possibly, possibly, _NO_DEPTH)
    return EventSet(
        apneas | (hypopneas & (events.desaturation >= 4)), possibly, _NO_DEPTH if rule else _NO_RULE
    )


def three_percent_or_arousal(events: Events, rule: HypopneaRule | None) -> EventSet:
    """Apneas, and hypopneas with a fall of 3 points or an arousal. Either stated rule implies that much."""
    apneas, hypopneas = events.among(APNEAS), events.among(HYPOPNEAS)
    possibly = apneas | (hypopneas & ~((events.desaturation < 3) & (events.arousal == 0)))
    if rule is not None:
        return EventSet(possibly, possibly, _NO_DEPTH)
    shown = (events.desaturation >= 3) | (events.arousal == 1)
    return EventSet(apneas | (hypopneas & shown), possibly, _NO_RULE)


def four_point_falls(events: Events) -> EventSet:
    falls, depths = events.among((Kind.DESATURATION,)), events.desaturation
    return EventSet(
        falls & (depths >= 4), falls & ~(depths < 4), "each desaturation's depth (lacking for {})"
    )


def share(of: EventSet, among: EventSet) -> ShareTally:
    """The smallest and the largest share that the doubtful events allow."""
    both = of & among
    fewest, others_at_most = _count(both.surely), _count(among.possibly & ~of.surely)
    most, others_at_least = _count(both.possibly), _count(among.surely & ~of.possibly)
    least, greatest = Fraction(fewest, fewest + others_at_most), Fraction(most, most + others_at_least)
    if least == greatest:
        return ShareTally(least, least)
    if untyped := _count(among.possibly & of.possibly & ~of.surely):
        return ShareTally(least, greatest, Doubt(of.missing, untyped))
    return ShareTally(least, greatest, Doubt(among.missing, _count(among.possibly & ~among.surely)))


def _count(events: Mask) -> int:
    return int(np.count_nonzero(events))


class _CountedEvents:
    """The events that count, timed on the part's clock. A bare count becomes that many untimed events."""

    def __init__(self, part: Part) -> None:
        timed, rows = part.links.events, part.counted
        mark, desaturation, arousal = timed.mark[rows], timed.desaturation[rows], timed.arousal[rows]
        onset_ms = np.full(len(mark), _UNTIMED) if part.placing is None else part.placing.onset_ms[rows]
        # No series can be found in a count of leg movements.
        counts = {k: n for k, n in part.scoring.standing_counts.items() if k not in LEG_MOVEMENTS}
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
        doubtful = _count(events.possibly) - least.events
        if not doubtful:
            return certain(least)
        return RateTally(least, self.night(events.possibly), Doubt(events.missing, doubtful))


def count(part: Part) -> Tally:
    tally = Tally({}, {}, {})
    if not part.clock_ms:
        return tally
    counted, scoring = _CountedEvents(part), part.scoring
    if Family.BREATHING in scoring.scored:
        _count_breathing(part, counted, tally)
        if part.is_staged and tally.rates[Index.AHI].least.onsets_ms is not None:
            tally.rates.update(_by_stage_and_position(part))
    if Family.DESATURATIONS in scoring.scored:
        tally.rates[Index.ODI] = counted.of_kinds((Kind.DESATURATION,))
        tally.rates[Index.ODI_4] = counted.of_set(four_point_falls(counted.events))
    if Family.AROUSALS in scoring.scored and not part.why_no_arousal_index:
        tally.rates[Index.AROUSAL_INDEX] = counted.of_kinds((Kind.AROUSAL,))
    if Family.LEG_MOVEMENTS in scoring.scored and not any(map(scoring.standing_counts.get, LEG_MOVEMENTS)):
        tally.rates[Index.PLMI] = counted.of_kinds(LEG_MOVEMENTS)
    if scoring.reported and part.recording.pap_start_ms is None:
        add_reported(part, tally)
    if part.recording.artifacts and Index.AHI_4 in tally.rates:
        _per_hour_of_recording(part, tally)
    return tally


def sample_of(study: Study, index: Index) -> Sample | None:
    """The events behind an index, by the first scorer. None if the study does not give that index."""
    parts = divide((recording, recording.scorings[0]) for recording in study.recordings).main
    rate = pool([count(part) for part in parts]).rates.get(parts[0].study_type.counted_as(index))
    return rate.least if rate and rate.most is rate.least else None


def _count_breathing(part: Part, counted: _CountedEvents, tally: Tally) -> None:
    events, rule = counted.events, part.recording.clinical_rule
    breathing = by_type(events, BREATHING, ())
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
    rates[RuleRate.OAHI_4] = counted.of_set(obstructive & medicare)
    rates[RuleRate.CAHI_4] = counted.of_set(central & medicare)
    if Family.RERAS in part.scoring.scored and part.study_type is not StudyType.HOME_TEST:
        reras = events.among((Kind.RERA,))
        rates[Index.RDI] = counted.of_set(breathing.plus(reras))
        rates[RuleRate.OBSTRUCTIVE_RDI] = counted.of_set(obstructive.plus(reras))
    else:
        rates[RuleRate.OBSTRUCTIVE_RDI] = without_reras(rates[Index.OAHI], part.study_type)

    if part.undecided:
        _open_above(part, tally)

    central_or_mixed = by_type(events, (Kind.CENTRAL_APNEA, Kind.MIXED_APNEA), (Kind.APNEA,))
    tally.shares[Share.CENTRAL] = share(central, breathing)
    tally.shares[Share.CENTRAL_4] = share(central, medicare)
    tally.shares[Share.CENTRAL_OR_MIXED_4] = share(central_or_mixed, medicare)


def _open_above(part: Part, tally: Tally) -> None:
    """Hypopneas were left out for want of a fall or an arousal, and one of the two was not scored."""
    assert part.unconfirmed is not None
    rates: list[Rate] = [Index.AHI_3A]
    doubt = Doubt("a scoring of arousals")
    if np.isnan(part.links.events.desaturation[part.unconfirmed & part.in_sleep]).any():
        rates += [Index.AHI_4, RuleRate.OAHI_4, RuleRate.CAHI_4]
        doubt = Doubt("a scoring of desaturations")
    for rate in rates:
        tally.rates[rate] = RateTally(tally.rates[rate].least, None, doubt)


def _per_hour_of_recording(part: Part, tally: Tally) -> None:
    """Medicare's RDI is per hour of the whole recording, whereas the REI leaves artifact out."""
    whole = Part(replace(part.recording, artifacts=()), part.scoring)
    if Index.AHI not in tally.reported:
        tally.rates[Index.AHI_4] = count(whole).rates[Index.AHI_4]
        return
    tally.rates[Index.AHI_4] = over(tally.rates[Index.AHI_4], whole.clock_ms)
    if Index.AHI_4 in tally.reported:
        tally.reported[Index.AHI_4] *= part.clock_ms / whole.clock_ms


def _by_stage_and_position(part: Part) -> Iterator[tuple[Index, RateTally]]:
    """An event's stage is that of the first sleep it overlaps; its position is that at its onset."""
    assert part.clock is not None and part.placing is not None
    scoring, rows = part.scoring, part.counted_breathing
    onset_ms, first_sleep_ms = scoring.events.start_ms[rows], part.placing.first_contact_ms[rows]
    subsets: list[tuple[Index, Clock, Mask]] = []
    if not scoring.stages.has((Stage.ASLEEP,)):
        for index, stages in BY_STAGE.items():
            clock = Clock.during(scoring.stages, stages)
            clock = clock if part.recording.pap_start_ms is None else clock.within(part.clock)
            subsets.append((index, clock, clock.runs_at(first_sleep_ms)))
    if len(scoring.positions):
        for index, positions in BY_POSITION.items():
            lying = Clock.during(scoring.positions, positions)
            subsets.append((index, lying.within(part.clock), lying.runs_at(onset_ms)))
    for index, clock, chosen in subsets:
        moments_ms = first_sleep_ms[chosen] if (total_ms := clock.total_ms) else first_sleep_ms[:0]
        onsets_ms = clock.place(moments_ms, moments_ms).onset_ms
        yield index, certain(Night(len(onsets_ms), total_ms, onsets_ms))
