"""A result with another of its rules as the headline. Nothing is analysed again."""

from collections.abc import Iterator

from msgspec.structs import replace

from sleepbounds.analysis.conclusion import finding
from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.result import Result, wording
from sleepbounds.result.night import Outcome
from sleepbounds.result.night_wording import pattern_sentence
from sleepbounds.result.rates import Lead
from sleepbounds.rules import Policy, Rule, RuleBook, Status, Verdict
from sleepbounds.rules.notes import DISCLAIMERS
from sleepbounds.study import MEASURES, Index


def under_rule(result: Result, rule_id: str | None, rules: RuleBook) -> Result:
    """`rules` are those that the result was made under."""
    if not rule_id or rule_id == result.headline:
        return result
    if rule_id not in result.decisions:
        raise UnsoundError(f"the study was analysed without the rule {quoted(rule_id)}")
    focus = tuple(dict.fromkeys((rule_id, *(result.focus or result.decisions))))
    led = replace(result, headline=rule_id, focus=focus, lead=_lead(result, rules.get(rule_id, result.date)))
    return replace(led, conclusion=" ".join(filter(None, _conclusion(led))))


def _lead(result: Result, rule: Rule) -> Lead | None:
    """The rule's own rate, or if the result does not hold that, the main index."""
    own = rule.index if rule.id in result.applied and rule.index != Index.AHI else None
    for name in filter(None, (own, result.main_index)):
        if result.leading and result.leading.measure == name:
            return result.lead
        if name in result.indices or name in result.ranges:
            index = Index(name)
            span = result.ranges.get(index)
            return Lead(index, MEASURES[index].name, span.least if span else result.indices[index], span)
    return result.lead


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
