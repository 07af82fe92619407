"""Counts recovered from a lab's reported indices, which is all that most EHRs hold."""

from sleepbounds.indices.clock import Clock
from sleepbounds.indices.parts import BY_POSITION, BY_STAGE, Part
from sleepbounds.indices.tally import (
    Doubt,
    Fraction,
    RateTally,
    ShareTally,
    Tally,
    certain,
    over,
    without_reras,
)
from sleepbounds.stats import MS_PER_HOUR, Night
from sleepbounds.study import EventKind, Family, HypopneaRule, Index, Rate, RuleRate, Share, StudyType
from sleepbounds.study.vocabulary import (
    APNEAS,
    BREATHING,
    BREATHING_INDICES,
    BREATHING_RATES,
    FAMILY_OF_INDEX,
    HYPOPNEAS,
    KINDS_OF,
    TOTAL_INDICES,
)

REPORTED_TOLERANCE = 0.5
"""A reported index may differ from the counted one by this many events an hour before it is remarked on."""

_ODIS = (Index.ODI, Index.ODI_4)
_CENTRAL_KINDS = {
    Index.CAI: (EventKind.CENTRAL_APNEA,),
    Index.CAHI: (EventKind.CENTRAL_APNEA, EventKind.CENTRAL_HYPOPNEA),
}
_NO_AHI_4 = Doubt("the AHI with 4% hypopneas")
_NO_RULE = Doubt(f"{_NO_AHI_4}, or the rule that the reported AHI was scored by")
_NO_TYPES = Doubt("the number of central events")


def add_reported(part: Part, tally: Tally) -> None:
    """Use each reported index whose events were not sent. If they were, the ledger only compares the two."""
    has_events = {family: part.scoring.has(KINDS_OF[family]) for family in Family}
    has_events[Family.BREATHING] &= not _only_some_were_counted(part)
    if not has_events[Family.BREATHING] and any(
        index in part.scoring.reported for index in BREATHING_INDICES
    ):
        # The lab sent an index instead of its events, so finding no events must not give rates of 0.
        for measure in BREATHING_RATES:
            tally.rates.pop(measure, None)
        tally.shares.clear()
    if not has_events[Family.DESATURATIONS] and not part.scoring.reported.keys().isdisjoint(_ODIS):
        for odi in _ODIS:
            tally.rates.pop(odi, None)
    uncounted = has_events[Family.BREATHING] and lacks_central_count(part)
    if uncounted:
        for measure in (Index.CAI, Index.CAHI, RuleRate.CAHI_4):
            tally.rates[measure] = RateTally(tally.rates[measure].least, None, _NO_TYPES)
        tally.shares.clear()
    for index, rate in part.scoring.reported.items():
        family = FAMILY_OF_INDEX[index]
        is_exact = index in tally.rates and not tally.rates[index].doubt
        counted_by_us = has_events[family] and (family is Family.BREATHING or is_exact)
        if index is Index.RDI:
            counted_by_us = has_events[Family.BREATHING] and index in tally.rates
        if uncounted and index in _CENTRAL_KINDS:
            counted_by_us = False
        clock_ms = _clock_ms(index, part)
        if clock_ms and not counted_by_us:
            tally.rates[index] = certain(night_at_rate(rate, clock_ms))
            tally.reported[index] = rate
            if part.study_type is StudyType.HOME_TEST and index is not Index.RDI:
                _per_hour_of_monitoring(index, index, part, tally)
    if has_events[Family.BREATHING]:
        return
    if part.study_type is StudyType.HOME_TEST and Index.RDI in tally.reported and not _as_scored(part, tally):
        # With no EEG there are no RERAs, so an RDI with no AHI beside it counts the apneas and hypopneas.
        _per_hour_of_monitoring(Index.REI, Index.RDI, part, tally)
    if total := _as_scored(part, tally):
        _bracket_the_rest(total, part, tally)


def _per_hour_of_monitoring(index: Index, source: Index, part: Part, tally: Tally) -> None:
    rate = tally.rates[source]
    tally.reported[index] = tally.reported[source] * (rate.least.clock_ms / part.clock_ms)
    tally.rates[index] = over(rate, part.clock_ms)


def sleep_behind(index: Index, part: Part) -> float:
    """The sleep time that a home test's reported index is per hour of. 0 if it is not per hour of sleep."""
    reported = part.scoring.reported
    by_monitoring = index is Index.REI or (Index.REI in reported and index not in TOTAL_INDICES)
    return 0 if by_monitoring or part.study_type is not StudyType.HOME_TEST else part.scoring.sleep_ms


def _only_some_were_counted(part: Part) -> bool:
    """Whether apnea counts alone came with a higher AHI, which means that hypopneas were not sent."""
    scoring = part.scoring
    if scoring.events.among(APNEAS).any() or scoring.has(HYPOPNEAS):
        return False
    counted = sum(scoring.counts.get(kind, 0) for kind in APNEAS) * MS_PER_HOUR / part.clock_ms
    totals = (*TOTAL_INDICES, Index.RDI) if part.study_type is StudyType.HOME_TEST else TOTAL_INDICES
    return any(scoring.reported.get(index, 0) > counted + REPORTED_TOLERANCE for index in totals)


def lacks_central_count(part: Part) -> bool:
    """Whether the lab's own central index shows that a count was left out, where it would be taken as 0."""
    scoring = part.scoring
    is_counts_only = scoring.has(BREATHING) and not scoring.events.among(BREATHING).any()
    if not is_counts_only or scoring.counts.get(EventKind.APNEA):
        return False
    return any(
        scoring.reported.get(index, 0) > REPORTED_TOLERANCE and not scoring.has(kinds)
        for index, kinds in _CENTRAL_KINDS.items()
    )


def night_at_rate(rate: float, clock_ms: float) -> Night:
    return Night(round(rate * clock_ms / MS_PER_HOUR), clock_ms)


def _clock_ms(index: Index, part: Part) -> float:
    scoring = part.scoring
    if index in BY_STAGE:
        return scoring.stages.total_ms(BY_STAGE[index]) if part.is_staged else 0
    if index in BY_POSITION:
        lying = Clock.during(scoring.positions, BY_POSITION[index])
        return lying.within(part.clock).total_ms if part.is_staged and part.clock else 0
    if part.study_type is not StudyType.HOME_TEST:
        return 0 if index is Index.REI else part.clock_ms  # an REI is not per hour of sleep
    if index is Index.AROUSAL_INDEX:
        return 0
    whole_ms = part.recording.duration_ms if index is Index.RDI else None
    return sleep_behind(index, part) or whole_ms or part.clock_ms


def _as_scored(part: Part, tally: Tally) -> Index | None:
    """Which reported index is the lab's AHI."""
    by_rule = (Index.AHI_3A, Index.AHI_4)
    if part.recording.hypopnea_rule is HypopneaRule.FOUR_PERCENT:
        by_rule = by_rule[::-1]
    return next((index for index in (Index.REI, Index.AHI, *by_rule) if index in tally.reported), None)


def _bracket_the_rest(source: Index, part: Part, tally: Tally) -> None:
    """Give bounds to the rates that were not reported. Each lies between 0 and the reported total."""
    rates, rule = tally.rates, part.recording.clinical_rule
    total = rates[source].least

    def same_as_total(rate: Rate) -> None:
        rates[rate], tally.reported[rate] = rates[source], tally.reported[source]

    def between(least: int, most: int, doubt: Doubt) -> RateTally:
        low, high = (Night(min(max(n, 0), total.events), total.clock_ms) for n in (least, most))
        return certain(low) if low.events >= high.events else RateTally(low, high, doubt)

    def known(index: Index) -> int | None:
        return rates[index].least.events if index in tally.reported else None

    same_as_total(Index.AHI)
    of_rule = Index.AHI_4 if rule is HypopneaRule.FOUR_PERCENT else Index.AHI_3A
    if rule and of_rule not in rates and source in (Index.AHI, Index.REI):
        same_as_total(of_rule)
    rates.setdefault(Index.AHI_4, between(0, total.events, _NO_AHI_4 if rule else _NO_RULE))
    rates.setdefault(Index.AHI_3A, RateTally(rates[Index.AHI_4].least, None, Doubt("the AHI by the 3% rule")))

    cai, cahi, oahi = known(Index.CAI), known(Index.CAHI), known(Index.OAHI)
    if cai is None and (cai := part.scoring.counts.get(EventKind.CENTRAL_APNEA)) is not None:
        rates[Index.CAI] = certain(Night(cai, total.clock_ms))
    if cahi is None and oahi is not None:
        cahi = total.events - oahi
    fewest, most = (cai or 0, total.events) if cahi is None else (cahi, cahi)
    central = rates.setdefault(Index.CAHI, between(fewest, most, _NO_TYPES))
    rates.setdefault(Index.CAI, between(0, most, _NO_TYPES))
    rates.setdefault(Index.OAHI, between(total.events - most, total.events - fewest, _NO_TYPES))
    rates[RuleRate.OBSTRUCTIVE_RDI] = obstructive = without_reras(rates[Index.OAHI], part.study_type)
    if (rdi := known(Index.RDI)) is not None and obstructive.most is None:
        low, high = (Night(max(rdi - n, 0), total.clock_ms) for n in (most, fewest))
        rates[RuleRate.OBSTRUCTIVE_RDI] = certain(low) if most == fewest else RateTally(low, high, _NO_TYPES)

    def of_total(least: int, greatest: int) -> ShareTally:
        low, high = (Fraction(min(max(n, 0), total.events), total.events) for n in (least, greatest))
        return ShareTally(low, high, None if low == high else _NO_TYPES)

    four = rates[Index.AHI_4]
    at_most = min((four.most or four.least).events, total.events - fewest)
    rates[RuleRate.OAHI_4] = between(four.least.events - most, at_most, four.doubt or _NO_TYPES)
    tally.shares[Share.CENTRAL] = of_total(fewest, most)
    if rates[Index.AHI_4].least.events == total.events:
        rates[RuleRate.CAHI_4], tally.shares[Share.CENTRAL_4] = central, of_total(fewest, most)
        tally.shares[Share.CENTRAL_OR_MIXED_4] = of_total(cai or 0, total.events)
    else:
        rates[RuleRate.CAHI_4] = between(cai or 0, most, _NO_TYPES)
        tally.shares[Share.CENTRAL_4] = of_total(0, total.events if most else 0)
        tally.shares[Share.CENTRAL_OR_MIXED_4] = of_total(0, total.events)
