"""OBX segments with codes that are not known: skipped and listed, unless they might count events."""

from sleepbounds.errors import ForOperator, UnsoundError, quoted
from sleepbounds.hl7.inbound.observations import HOW_TO_MAP, Obx
from sleepbounds.hl7.inbound.report import Report
from sleepbounds.hl7.site import Site
from sleepbounds.study import (
    Draft,
    names_breathing_or_stage,
)
from sleepbounds.study.terms import Term
from sleepbounds.study.units import Dimension
from sleepbounds.study.vocabulary import BREATHING, TOTAL_INDICES

MOST_LISTED = 200


def unknown_codes_error(
    unknown: list[Obx], report: Report, draft: Draft, needs_figures: bool
) -> UnsoundError | None:
    """An error if any of these may count events, or if the message needs a figure and has no known one."""
    known = {each.of for each in draft.summaries}
    # With no reported index to check the counts against, any plain number may be one of them, such as "OA".
    is_unchecked = known.isdisjoint(TOTAL_INDICES) and not known.isdisjoint(BREATHING)
    # A share counts no events. Nor does a time, though it may be the sleep time if none is known.
    numeric = [
        each
        for each in unknown
        if each.is_numeric and not each.is_share and not (each.is_duration and Term.TOTAL_SLEEP_TIME in known)
    ]
    suspects = [each for each in numeric if _names_an_event(each) or (is_unchecked and _may_count(each))]
    if suspects:
        named = {each.label for each in suspects}
        others = _labels([each for each in numeric if each.label not in named])
        cause = (
            f"unknown code that may be of a breathing event or a stage: {_labels(suspects)}. Skipping it "
            "could change the result, so map it "
        )
        return UnsoundError(
            (
                cause,
                HOW_TO_MAP,
                ForOperator(", to `ignored` if it must not count"),
                f". Other unknown codes: {others}" * bool(others),
            ),
            suspects[0].segment.place(3),
        )
    if needs_figures and not report.figures:
        cause = "no OBX has a known index or count: map the sender's codes "
        return UnsoundError(
            (cause, HOW_TO_MAP, f": {_labels(numeric)}" * bool(numeric)), report.request.place()
        )
    return None


def _labels(observations: list[Obx]) -> str:
    labels = list(dict.fromkeys(quoted(each.label) for each in observations))
    return ", ".join(labels[:MOST_LISTED]) + ", ..." * (len(labels) > MOST_LISTED)


def _names_an_event(unknown: Obx) -> bool:
    return names_breathing_or_stage(unknown.segment.field(3).text[:500])


def _may_count(unknown: Obx) -> bool:
    try:
        return unknown.number(Dimension.COUNT, Site()).is_integer()
    except UnsoundError:
        return False
