"""A result with another of its rules as the headline.

A result holds the opening rate and the conclusion of its own rule only. Another rule's come from analysing
the study again, provided that this gives the very same indices and verdicts. If it does not, as for a result
of an earlier method, a plainer conclusion is put together from the verdicts and their reasons.
"""

from collections.abc import Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from sleepbounds.analysis import Basis, Options, analyze
from sleepbounds.analysis.basis import METHOD_VERSION
from sleepbounds.analysis.conclusion import finding
from sleepbounds.errors import InputError, UnsoundError, quoted
from sleepbounds.result import Result, wording
from sleepbounds.result.night import Outcome
from sleepbounds.result.night_wording import pattern_sentence
from sleepbounds.result.rates import Lead
from sleepbounds.rules import Policy, Rule, Status, Verdict
from sleepbounds.rules.notes import DISCLAIMERS
from sleepbounds.rules.study_criteria import MeasureCriterion
from sleepbounds.study import Index, Measure, Study
from sleepbounds.study.measures import PER_HOUR

_OF_THE_HEADLINE = ("headline", "focus", "lead", "conclusion", "staging")


def under_rule(
    result: Result, rule_id: str | None, basis: Basis, options: Options, study: Study | None
) -> Result:
    """`basis` and `options` are those that the result was made under."""
    if not rule_id or rule_id == result.headline:
        return result
    if rule_id not in result.decisions:
        raise UnsoundError(f"the study was analysed without the rule {quoted(rule_id)}")
    if study and result.basis.method_version == METHOD_VERSION:
        with suppress(InputError):  # a later release may refuse what an earlier one took
            again = analyze(study, replace(options, headline=rule_id), basis).result
            if _findings(again) == _findings(result):
                return replace(result, **{name: getattr(again, name) for name in _OF_THE_HEADLINE})
    focus = tuple(dict.fromkeys((rule_id, *(result.focus or result.decisions))))
    rate = _rate_judged(result, basis.rules.get(rule_id, result.date))
    lead = result.lead_on(rate) or result.lead_on(result.main_index) or result.lead
    led = replace(result, headline=rule_id, focus=focus, lead=lead)
    return replace(led, conclusion=" ".join(filter(None, _conclusion(led))))


def rate_under(result: Result, rule: Rule) -> Lead | str | None:
    """The rate that leads under a rule, without the study. A result holds some rates only in words."""
    if rule.id == result.headline:
        return result.leading
    rate = _rate_judged(result, rule)
    judged = zip(rule.criteria, result.decisions[rule.id].judged, strict=False)
    figures = (
        found.figure for each, found in judged if isinstance(each, MeasureCriterion) and each.measure is rate
    )
    in_words = (each for each in figures if PER_HOUR.suffix in each)  # not the words for one that is unknown
    return result.lead_on(rate) or next(in_words, None) or result.lead_on(result.main_index)


def _rate_judged(result: Result, rule: Rule) -> Measure:
    is_its_own = rule.id in result.applied and rule.index != Index.AHI
    return (rule.index if is_its_own else None) or result.main_index


def _findings(result: Result) -> bytes:
    """Every figure and verdict that does not depend on which rule is the headline."""
    shared = (
        name for name in Result.__struct_fields__ if name not in (*_OF_THE_HEADLINE, "heading", "texts")
    )
    return msgspec.json.encode([getattr(result, name) for name in shared], order="sorted")


def _conclusion(result: Result) -> Iterator[str]:
    ruling = result.decisions[result.headline]
    yield from finding(replace(result, lead=result.leading))
    policy = "" if ruling.policy is Policy.STANDARD else f" under the {ruling.policy} policy"
    lead = result.leading
    said = (
        (f"{lead.name} {wording.span_value(lead.span, result.thresholds_of(lead.measure))}",) if lead else ()
    )
    known = "; ".join(each.figure for each in ruling.judged if each.status is not Status.UNKNOWN).split("; ")
    grounds = "; ".join(dict.fromkeys(each for each in known if each and not each.startswith(said)))
    grounds = f" ({grounds})" if grounds and ruling.verdict is not Verdict.NOT_APPLICABLE else ""
    yield f"{ruling.title}: {ruling.verdict.words}{policy}{grounds}."
    if ruling.missing:
        yield f"Missing: {'; '.join(ruling.missing)}."
    if ruling.uncertain:
        others = (f"{p} policy: {v.words}" for p, v in ruling.by_policy.items() if v is not ruling.verdict)
        yield f"This is uncertain ({'; '.join(others)})."
    if result.panel and result.headline in result.panel.disputed:
        yield "The verdict depends on who scored."
    yield from (note for note in ruling.notes if note not in DISCLAIMERS)
    for pattern, found in result.patterns.items():
        yield pattern_sentence(pattern, found, result) if found.outcome is Outcome.PRESENT else ""
    yield wording.response_sentence(result.response) if result.response else ""
