"""From the parts of a study to its indices, and to the evidence that rules are judged on."""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from sleepbounds import result
from sleepbounds.analysis.options import Options
from sleepbounds.analysis.values import IndexResult, rate_of
from sleepbounds.indices import UNGRADED, Fraction, Part, count, grade, pool, severity
from sleepbounds.indices.sleep import lab_figures, sleep_figures
from sleepbounds.indices.tally import PooledRate
from sleepbounds.result.rates import Lead, RateRange
from sleepbounds.rules import Evidence, Measured, Reading, measure_name
from sleepbounds.stats import (
    MS_PER_HOUR,
    Bootstrapper,
    Constants,
    Estimate,
    IndexKind,
    Interval,
    Method,
    Sample,
    Sides,
    estimate,
    exact_bootstrap,
    proportion_interval,
    supports_approximation,
)
from sleepbounds.stats.retest import distribution_of
from sleepbounds.stats.values import envelope
from sleepbounds.study import (
    Facts,
    Index,
    LabFigure,
    Measure,
    Rate,
    Recording,
    RuleRate,
    Scoring,
    Share,
    SleepFigure,
    StudyType,
)
from sleepbounds.study.vocabulary import ADULT_THRESHOLDS, CHILD_THRESHOLDS

# On a home test every rate is per hour of monitoring. Rules may use any, but only these are reported.
_HOME_TEST_INDICES = (Index.REI, Index.RDI, Index.ODI, Index.ODI_4)
_SLEEP_INDICES = tuple(index for index in Index if index is not Index.REI)
_KINDS: dict[Measure, IndexKind] = {
    **dict.fromkeys((Index.CAI, Index.CAHI, RuleRate.CAHI_4), IndexKind.CENTRAL),
    **dict.fromkeys((Index.AHI_SUPINE, Index.AHI_NONSUPINE), IndexKind.POSITION),
    Index.AHI_REM: IndexKind.REM,
    Index.PLMI: IndexKind.LEGS,
}


def kind_of(rate: Measure) -> IndexKind:
    return _KINDS.get(rate, IndexKind.BREATHING)


class Measurement:
    """The indices of some parts of a study. Indices that count the same events share one estimate."""

    def __init__(
        self,
        parts: Sequence[Part],
        facts: Facts,
        options: Options,
        constants: Constants,
        rule_thresholds: tuple[float, ...] = (),
        bootstrapper: Bootstrapper = exact_bootstrap,
    ) -> None:
        self._rule_thresholds, self._bootstrapper = rule_thresholds, bootstrapper
        self.parts, self.study_type = parts, parts[0].study_type
        self.tallies = [count(part) for part in parts]
        self.pool = pool(self.tallies)
        self._facts, self._options, self._constants = facts, options, constants
        self._thresholds = CHILD_THRESHOLDS if facts.is_child else ADULT_THRESHOLDS
        self._estimates: dict[tuple[object, ...], Estimate] = {}

    @property
    def scorings(self) -> tuple[tuple[Recording, Scoring], ...]:
        return tuple((part.recording, part.scoring) for part in self.parts)

    def pooled(self, rate: Rate) -> PooledRate | None:
        return self.pool.rates.get(self.study_type.counted_as(rate))

    @cached_property
    def hours(self) -> float:
        """The main index's denominator. A night whose breathing was not scored is left out."""
        main = self.pool.rates.get(Index.AHI)
        return sum(each.clock_ms for each in (main.least if main else self.parts)) / MS_PER_HOUR

    @cached_property
    def indices(self) -> dict[Index, IndexResult]:
        """An index is absent if events of unknown depth or type could change it."""
        named = _HOME_TEST_INDICES if self.study_type is StudyType.HOME_TEST else _SLEEP_INDICES
        pooled = ((index, self.pooled(index)) for index in named)
        return {index: self._result(index, of.least) for index, of in pooled if of and of.doubt is None}

    @property
    def rates(self) -> dict[Index, result.Rate]:
        """`indices`, as they are sealed."""
        return {index: rate_of(found) for index, found in self.indices.items()}

    @cached_property
    def sleep(self) -> dict[SleepFigure, float]:
        return sleep_figures(self.parts)

    @cached_property
    def lab_figures(self) -> dict[LabFigure, float]:
        return lab_figures(self.parts)

    @cached_property
    def ranges(self) -> dict[Index, RateRange]:
        """The AHI 4%, which payers ask for, if some hypopneas lack a depth."""
        pooled = self.pool.rates.get(Index.AHI_4)
        if pooled and pooled.doubt and pooled.doubt.events and self.study_type is not StudyType.HOME_TEST:
            return {Index.AHI_4: self._range(Index.AHI_4, pooled)}
        return {}

    def as_lead(self, rate: Rate) -> Lead:
        """A rate that was counted, as a result opens with it."""
        pooled = self.pool.rates[self.study_type.counted_as(rate)]
        measure = self.study_type.main_index if rate is Index.AHI else rate
        name = measure_name(rate, self.study_type)
        if pooled.doubt:
            span = self._range(rate, pooled)
            return Lead(measure, name, span.least, range=span)
        found = self._result(rate, pooled.least)
        return Lead(measure, name, rate_of(found), distribution=distribution_of(found.estimate.retest))

    def _range(self, rate: Rate, pooled: PooledRate) -> RateRange:
        most = rate_of(self._result(rate, pooled.most)) if pooled.most else None
        return RateRange(rate_of(self._result(rate, pooled.least)), most, str(pooled.doubt))

    def _result(self, rate: Rate, sample: Sample) -> IndexResult:
        rate = self.study_type.counted_as(rate)
        found, is_child = self._estimate(rate, sample, self._options.sides), self._facts.is_child
        if rate in UNGRADED:
            return IndexResult(found, sample, None, None)
        span = found if self._options.sides is Sides.BOTH else self._reading(rate, sample).interval
        return IndexResult(
            found, sample, severity(span.lower, span.upper, is_child), grade(found.value, is_child)
        )

    def evidence(self, wanted: frozenset[Measure]) -> Evidence:
        measures = {measure: found for measure in wanted if (found := self.measured(measure))}
        return Evidence(self.study_type, self.hours, self._facts, measures)

    def measured(self, measure: Measure) -> Measured | None:
        if isinstance(measure, SleepFigure | LabFigure):
            return self._measured_figure(measure)
        return self._measured_share(measure) if isinstance(measure, Share) else self._measured_rate(measure)

    def _measured_figure(self, figure: SleepFigure | LabFigure) -> Measured | None:
        if isinstance(figure, SleepFigure):
            value = self.sleep.get(figure)
        else:
            # The lab's figures for a split night cover all of it, so they describe neither part.
            is_split = any(part.recording.pap_start_ms is not None for part in self.parts)
            value = None if is_split else self.lab_figures.get(figure)
        if value is None:
            return None
        reading = Reading(value, 0, Interval(value, value), Interval(value, value))
        return Measured(reading, reading)

    def _measured_share(self, measure: Share) -> Measured | None:
        share = self.pool.shares.get(measure)
        if share is None:
            return None
        least = self._share(share.least)
        if share.doubt is None:
            return Measured(least, least)
        return Measured(least, self._share(share.most), str(share.doubt))

    def _measured_rate(self, measure: Rate) -> Measured | None:
        pooled = self.pooled(measure)
        if pooled is None:
            return None
        least = self._reading(measure, pooled.least)
        if pooled.doubt is None:
            return Measured(least, least)
        most = self._reading(measure, pooled.most) if pooled.most else None
        return Measured(least, most, str(pooled.doubt))

    def _reading(self, rate: Rate, sample: Sample) -> Reading:
        """A rule needs both bounds. Where one side is asked for, each is the one-sided bound."""
        if self._options.sides is Sides.BOTH:
            return reading_of(self._estimate(rate, sample, Sides.BOTH))
        low, high = (reading_of(self._estimate(rate, sample, side)) for side in (Sides.LOWER, Sides.UPPER))
        interval = Interval(low.interval.lower, high.interval.upper)
        cautious = Interval(low.cautious.lower, high.cautious.upper)
        return replace(low, interval=interval, cautious=cautious)

    def _estimate(self, rate: Rate, sample: Sample, sides: Sides) -> Estimate:
        kind = kind_of(rate)
        nights = [(n.events, n.clock_ms, n.onsets_ms is not None and n.onsets_ms.tobytes()) for n in sample]
        key = (sides, kind, *nights)
        found = self._estimates.get(key)
        if found is None:
            options, method = self._options, usable_method(self._options.method, sample)
            found = estimate(
                sample,
                self._thresholds,
                method,
                options.confidence,
                sides,
                self._constants,
                self._bootstrapper,
                kind,
            )
            self._estimates[key] = found
        reported = self.pool.reported.get(self.study_type.counted_as(rate))
        return found if reported is None else on_the_labs_side(found, reported, self._rule_thresholds)

    def _share(self, fraction: Fraction) -> Reading:
        part, whole = fraction
        interval = proportion_interval(part, whole, self._options.confidence) if whole else Interval(0.0, 1.0)
        return Reading(part / whole if whole else 0.0, part, interval, interval)


def reading_of(found: Estimate) -> Reading:
    interval = Interval(found.lower, found.upper)
    cautious = envelope(interval, found.intervals[Method.CLUSTERED])
    return Reading(found.value, found.events, interval, cautious, found.retest)


def usable_method(method: Method, sample: Sample) -> Method:
    too_few = method is Method.POISSON_APPROX and not supports_approximation(sample)
    return Method.POISSON if too_few else method


def on_the_labs_side(found: Estimate, reported: float, other_thresholds: tuple[float, ...] = ()) -> Estimate:
    """Rounding to a whole count must not carry the lab's figure over a threshold: 15.0 in 5.75 h stays 15."""
    low, high = sorted((found.value, reported))
    if not any(
        low <= threshold <= high for threshold in CHILD_THRESHOLDS + ADULT_THRESHOLDS + other_thresholds
    ):
        return found
    return as_reported(found, reported)


def as_reported(found: Estimate, reported: float) -> Estimate:
    """The lab's own figure, with the intervals of the whole count behind it."""
    return replace(found, value=reported, lower=min(found.lower, reported), upper=max(found.upper, reported))
