"""Which figures a report has. Their numbers come from the result, and only their shapes from the study."""

import math
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

from markupsafe import Markup

from sleepbounds.analysis.panel import consensus_parts
from sleepbounds.indices import Part, count, pool
from sleepbounds.report.bars import Bar, bars_figure
from sleepbounds.report.distribution import distribution_figure, nearest_threshold
from sleepbounds.report.hypnodensity import hypnodensity_svg
from sleepbounds.report.hypnogram import hypnogram_figure
from sleepbounds.result import Portion, Rate, Result, wording
from sleepbounds.result.rates import Lead, RateRange
from sleepbounds.rules import show_number
from sleepbounds.stats import MS_PER_HOUR, Sample
from sleepbounds.stats.bootstrap import exact_bootstrap
from sleepbounds.stats.poisson import poisson_retest
from sleepbounds.stats.retest import distribution_of
from sleepbounds.stats.values import totals
from sleepbounds.study import MEASURES, Index, Study

MOST_HYPNOGRAMS = 2
_MOST_BARS = 8
_MAIN_INDICES = (
    Index.AHI,
    Index.REI,
    Index.AHI_4,
    Index.RDI,
    Index.AHI_REM,
    Index.AHI_NREM,
    Index.AHI_SUPINE,
)


class Pictures(NamedTuple):
    bars: Markup | None
    distribution: Markup | None
    hypnograms: list[Markup]
    nights: int
    unlike_study: bool
    """The study cannot be read, or no longer counts up to the result, so nothing is drawn from it."""
    hypnodensity: Markup | None = None


def pictures_of(result: Result, study: Study | None) -> Pictures:
    lead = result.leading
    bars = bars_figure(list(_bars(result, lead)), result.grades_from, is_graded(result)) if lead else None
    parts = consensus_parts(study) if study else None
    sample = _sample(result, parts.main) if parts else None
    distribution = _distribution(result, lead, sample) if lead else None
    if not (study and parts) or (sample is None and result.lead_index in result.indices):
        return Pictures(bars, distribution, [], 0, True)
    nights = {id(part.recording): part for part in (*parts.main, *parts.treated)}
    drawn = (
        hypnogram_figure(part.recording, part.scoring) for part in list(nights.values())[:MOST_HYPNOGRAMS]
    )
    return Pictures(
        bars, distribution, list(filter(None, drawn)), len(study.recordings), False, _hypnodensity(study)
    )


def _hypnodensity(study: Study) -> Markup | None:
    """Of the first night that has one."""
    for number, recording in enumerate(study.recordings, 1):
        if density := recording.hypnodensity:
            night = f"night {number}" if len(study.recordings) > 1 else "the night"
            title = night + ", whose most likely stages were counted" * density.stands_in
            start = recording.start and recording.start + timedelta(milliseconds=density.start_ms)
            return hypnodensity_svg(density.normalised, title, {}, density.epoch_ms, "Probability", start)
    return None


def is_graded(result: Result) -> bool:
    return bool(result.leading and result.leading.rate.severity)


def portions_of(result: Result) -> list[tuple[str, Portion]]:
    return [(name.replace("Scorer Practitioner/", "Scorer "), portion) for name, portion in result.portions]


def _bars(result: Result, lead: Lead) -> Iterator[Bar]:
    """The lead, over its portions if they fit, or else over the other main indices."""

    def bar(name: str, index: Index, rate: Rate) -> Bar:
        return Bar(name, RateRange(rate, rate), show_number(rate.value, result.thresholds_of(index)))

    yield Bar(lead.name, lead.span, wording.span_value(lead.span, result.thresholds_of(lead.measure)))
    own = result.lead_index
    portions = [(name, each.indices[own]) for name, each in portions_of(result) if own in each.indices]
    if 0 < len(portions) < _MOST_BARS and own == lead.measure:
        yield from (bar(name, own, rate) for name, rate in portions)
        return
    for index in _MAIN_INDICES if is_graded(result) else ():
        if index != lead.measure and index in result.indices:
            yield bar(MEASURES[index].name, index, result.indices[index])


def _sample(result: Result, parts: list[Part]) -> Sample | None:
    """The events behind the lead index, if the study still counts up to it."""
    index = result.lead_index
    rate = result.indices.get(index)
    pooled = pool([count(part) for part in parts]).rates.get(result.study_type.counted_as(index))
    if rate is None or pooled is None:
        return None
    events, clock_ms = totals(pooled.least)
    return (
        pooled.least if events == rate.events and math.isclose(clock_ms / MS_PER_HOUR, rate.hours) else None
    )


def _distribution(result: Result, lead: Lead, sample: Sample | None) -> Markup | None:
    distribution = lead.distribution
    if sample and not result.lead:  # method version 1 sealed none, and its probabilities are the paper's
        distribution = distribution_of(exact_bootstrap(sample) or poisson_retest(*totals(sample)))
    if distribution is None:
        return None
    # The threshold on which the verdict turns, or else the nearest one.
    measure, rate = result.study_type.counted_as(lead.measure), lead.rate
    turning = {
        each.threshold for each in result.decisions[result.headline].settling if each.measure == measure
    }
    threshold = nearest_threshold(rate.value, turning.intersection(rate.chances) or rate.chances)
    return distribution_figure(distribution, rate, threshold, lead.name)
