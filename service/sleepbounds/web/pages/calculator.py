"""The calculator of Thomas et al. 2020: a lab's summary in. It needs no token and stores nothing."""

from typing import NamedTuple

from flask import Response, request

from sleepbounds import api
from sleepbounds.analysis.values import rate_of
from sleepbounds.errors import InputError
from sleepbounds.report.bars import Bar, bars_figure
from sleepbounds.report.distribution import distribution_figure, nearest_threshold
from sleepbounds.report.planning import Planner
from sleepbounds.result import Rate
from sleepbounds.result.rates import Lead
from sleepbounds.rules import show_number
from sleepbounds.stats import TimeNeeded
from sleepbounds.stats.retest import distribution_of
from sleepbounds.study import Index
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.gate import open_to_all
from sleepbounds.web.pages.forms import Form, one_of
from sleepbounds.web.pages.lab_summary import FIELDS, Summary, pooled_hours, read_summary, time_words
from sleepbounds.web.pages.site import page, pages

CONFIDENCES = {"0.9": 0.9, "0.95": 0.95, "0.99": 0.99}


class Comparison(NamedTuple):
    """How the rate stands against one threshold."""

    threshold: float
    words: str
    needed: TimeNeeded


@pages.get("/")
@open_to_all
def calculator() -> Response:
    form, found = Form(request.args), None
    summary = read_summary(form) if any(name in request.args for name in FIELDS) else None
    confidence = form.get("confidence", one_of(CONFIDENCES)) or 0.95
    child = form.get("patient", one_of({"adult": False, "child": True})) or False
    if summary and not form.problems:
        try:
            found = _calculate(summary, confidence, child)
        except InputError:
            name = "events" if summary.is_counted else "ahi"
            form.refuse(name, "These are too many events to work with. Check this and the sleep time.")
    return page("calculator", form.status, form=form, found=found, pooled=pooled_hours(form))


def _calculate(summary: Summary, confidence: float, child: bool) -> dict[str, object]:
    basis, (events, hours, ahi, _) = current_service().basis, summary
    reported = None if ahi is None else float(ahi)
    result = api.interval(events, hours, confidence=confidence, child=child, reported=reported, basis=basis)
    rate = rate_of(result)
    thresholds = list(rate.chances)
    needed = {each: api.testing_time(rate.value, each, confidence, basis.constants) for each in thresholds}
    comparisons = {each: Comparison(each, _words(rate, each), needed[each]) for each in thresholds}
    nearest = comparisons[nearest_threshold(rate.value, thresholds)]
    planner = Planner(rate.value * hours, hours, confidence, basis.constants)
    lead = Lead(Index.AHI, "AHI", rate)
    retest = distribution_of(result.estimate.retest)
    shown = show_number(rate.value, thresholds)
    if ahi is not None and ahi != round(ahi, 1):
        shown = f"{ahi:f}"
    return {
        "summary": summary,
        "time": time_words(hours),
        "shown": shown,
        "lead": lead,
        "rate": rate,
        "confidence": confidence,
        "child": child,
        "comparisons": comparisons.values(),
        "nearest": nearest,
        "bars": bars_figure([Bar("AHI", lead.span, shown)], thresholds),
        "distribution": distribution_figure(retest, rate, nearest.threshold, "AHI"),
        "regions": planner.regions_figure(nearest.threshold),
        "narrowing": planner.narrowing_figure(nearest.threshold, nearest.needed.hours),
        "testing_time": planner.testing_time_figure(nearest.threshold),
    }


def _words(rate: Rate, threshold: float) -> str:
    if rate.lower <= threshold <= rate.interval.upper:
        return f"Cannot be told from {threshold:g}"
    return f"Clearly {'above' if rate.value > threshold else 'below'} {threshold:g}"
