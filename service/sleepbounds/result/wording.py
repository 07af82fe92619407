"""Figures of a result in words, the same in every format. Plain ASCII, which any HL7 receiver takes."""

import math
from collections.abc import Collection

from sleepbounds.indices import Ledger
from sleepbounds.result.rates import Lead, Rate, RateRange
from sleepbounds.result.values import CentralShare, Response, Result
from sleepbounds.rules import RetestOdds, Verdicts, show_number
from sleepbounds.rules.figures import clock_name, counted
from sleepbounds.stats import Interval, Method, Sides
from sleepbounds.study import MEASURES, Index, StudyType

INTENDED_USE = (
    "For a clinician to review: these intervals cover sampling error, and a verdict says only whether the "
    "measurable criteria of a rule are met, never that a condition is diagnosed or a treatment covered."
)

_NEGLIGIBLE = 0.005
CLOCKS: dict[str, str] = {
    Index.AHI_REM: "REM sleep",
    Index.AHI_NREM: "NREM sleep",
    Index.AHI_SUPINE: "supine sleep",
    Index.AHI_NONSUPINE: "non-supine sleep",
}


def percent(share: float) -> str:
    return f"{100 * share:.10g}%"


def chance(probability: float) -> str:
    """Never 0% or 100%: a model is not that sure."""
    if min(probability, 1 - probability) <= _NEGLIGIBLE:
        return "under 1%" if probability < 0.5 else "over 99%"
    return f"{probability:.0%}"


def bounds(interval: Interval, thresholds: Collection[float] = ()) -> str:
    lower, upper = interval
    if math.isinf(upper):
        return f"{show_number(lower, thresholds)} or more"
    return f"{show_number(lower, thresholds)} to {show_number(upper, thresholds)}"


def index_phrase(index: Index, rate: Rate, result: Result) -> str:
    """As in `AHI 14.0/h (95% interval 10.2 to 19.4; 81 events in 5.8 h of sleep)`."""
    thresholds = result.thresholds_of(index)
    return (
        f"{MEASURES[index].name} {show_number(rate.value, thresholds)}/h "
        f"({percent(result.confidence)} interval {bounds(rate.interval, thresholds)}; "
        f"{events_in_time(index, RateRange(rate, rate), result)})"
    )


def index_sentence(index: Index, rate: Rate, result: Result) -> str:
    return (
        f"{index_phrase(index, rate, result)}.{method_remark(rate.method, result.method, result.confidence)}"
    )


def events_in_time(measure: str, span: RateRange, result: Result) -> str:
    least, most = span.least, span.most
    events = counted(least.events, "event") if most else f"{least.events} or more events"
    if most and most.events != least.events:
        events = f"{least.events} to {most.events} events"
    clock = CLOCKS.get(measure) or clock_name(result.study_type)
    if result.study_type is StudyType.HOME_TEST and measure in (Index.RDI, Index.AHI_4):
        clock = "recording"
    return f"{events} in {show_number(least.hours, (0, 1, 2))} h of {clock}"


def span_value(span: RateRange, thresholds: Collection[float]) -> str:
    """As in `4.2 to 5.1`, or one number where nothing is missing."""
    most = show_number(span.most.value, thresholds) if span.most else None
    least = show_number(span.least.value, thresholds)
    return least if least == most else f"{least} to {most}" if most else f"{least} or more"


def grades(lead: Lead, sides: Sides = Sides.BOTH) -> tuple[str, str]:
    """The measured severity, and how far the interval reaches beyond it. Empty if there is no grade."""
    least, most = lead.span.least, lead.span.most
    if not (least.severity and most and most.severity):
        return "", ""
    low, high = least.measured_severity, most.measured_severity
    if low is None:
        return least.grade, ""
    lowest, highest = least.severity.split("-to-")[0], most.severity.split("-to-")[-1]
    ends = [f"down to {lowest}"] * (lowest != low and sides is not Sides.UPPER)
    ends += [f"up to {highest}"] * (highest != high and sides is not Sides.LOWER)
    stays = f"stays {low}" if low == high and sides is Sides.BOTH else ""
    reach = f"reaches {' and '.join(ends)}" if ends else stays
    return low if low == high else f"{low} to {high}", reach


def retest_sentence(odds: RetestOdds) -> str:
    eligible, at_best = chance(odds.eligible), chance(odds.at_best)
    if eligible == at_best:
        return f"The chance that another night qualifies is {eligible}."
    if odds.eligible < _NEGLIGIBLE:
        return f"If what is missing supports it, the chance that another night qualifies is {at_best}."
    return (
        f"The chance that another night qualifies is {eligible}, or {at_best} if what is missing supports it."
    )


def method_remark(used: Method, wanted: Method, confidence: float) -> str:
    """Sentences with a leading space, or nothing where the method needs no remark."""
    remark = ""
    if used is not wanted:
        why = "under 5 events or 2 h" if wanted is Method.POISSON_APPROX else "counts only or under 10 events"
        remark = f" With {why}, the method is {used}."
    if used is Method.ESTIMATED and confidence != 0.95:
        remark += " The factors of the estimated interval were fitted at 95%."
    return remark


def by_policy(decision: Verdicts) -> str:
    verdicts = decision.by_policy
    if len(set(verdicts.values())) == 1:
        return f"{decision.verdict.words} under all three policies"
    others = [
        f"{policy}: {verdict.words}" for policy, verdict in verdicts.items() if policy is not decision.policy
    ]
    return f"{decision.verdict.words} under the {decision.policy} policy ({', '.join(others)})"


def response_sentence(response: Response) -> str:
    name = MEASURES[response.index_after or response.index].name
    after = show_number(response.after, (5, 15, 20, 30))
    opening = f"On therapy the residual {name}" if response.on_therapy else f"After treatment the {name}"
    after += f"/h over {show_number(response.hours_after, (0,))} h" if response.hours_after else "/h"
    if response.ratio is None or response.p_halved is None:
        return f"{opening} is {after}; there were no events before it."
    ratio = show_number(100 * response.ratio, (50,), 0)
    lower, upper = (show_number(100 * bound, (50,), 0) for bound in response.interval)
    span = f"{lower}% or more" if math.isinf(response.interval.upper) else f"{lower}% to {upper}%"
    sentence = (
        f"{opening} is {after}, {ratio}% of what it was (interval {span}); "
        f"the probability of a fall by half or more is {chance(response.p_halved)}."
    )
    if response.sher is None:
        return sentence
    either = ", though the interval allows either" if response.sher_uncertain else ""
    met = "met" if response.sher else "not met"
    return f"{sentence} Sher's criterion for surgical success is {met}{either}."


def central_sentence(central: CentralShare) -> str:
    value, lower, upper = (
        show_number(100 * x, (50,), 0) for x in (central.value, central.lower, central.upper)
    )
    return (
        f"{value}% of the apneas and hypopneas were central (interval {lower}% to {upper}%). The probability "
        f"that a retest has a CAHI of 5 or more and over half central is {chance(central.p_central_apnea)}."
    )


def ledger_sentences(ledger: Ledger) -> list[str]:
    left_out = [
        f"{count} {kind} ({reason})"
        for kind, account in ledger.events.items()
        for reason, count in account.left_out.items()
    ]
    left_out += [f"{each.count} {each.what} ({each.reason})" for each in ledger.skipped]
    odd = [f"{count} {flag}" for flag, count in ledger.flags.items()]
    lists = {"Left out": left_out, "Counted, but odd": odd}
    return [*(f"{title}: {', '.join(items)}." for title, items in lists.items() if items), *ledger.notes]
