"""A letter on one rule for a physician to sign. Every figure and verdict in it is the result's own."""

from collections.abc import Iterator, Mapping

from sleepbounds.errors import UnsoundError, quoted
from sleepbounds.report.document import Filing, sheet
from sleepbounds.result import Result, Ruling, wording
from sleepbounds.rules import Rule, RuleBook, Verdict
from sleepbounds.rules.notes import DISCLAIMERS
from sleepbounds.study import MEASURES, Facts, HypopneaRule, Index, Study


def letter_html(
    result: Result,
    rule_id: str,
    rules: RuleBook,
    study: Study | None,
    filing: Filing | None = None,
    links: Mapping[str, str] | None = None,
) -> str:
    """`rules` are those that the result was made under. They give the source."""
    rule, ruling = rules.get(rule_id, result.date), result.decisions.get(rule_id)
    if ruling is None:
        raise UnsoundError(f"the study was analysed without the rule {quoted(rule_id)}")
    if ruling.standard is Verdict.NOT_APPLICABLE:
        raise UnsoundError(f"{rule_id} does not apply to this study. {' '.join(ruling.notes)}")
    own = {
        "rule": rule,
        "ruling": ruling,
        "notes": list(_notes(ruling)),
        "other_index": _by_the_other_rule(result, rule),
        "symptoms": list(_symptoms(study.facts)) if study else None,
    }
    return sheet("letter.html", result, study, filing, links, own)


def _notes(ruling: Ruling) -> Iterator[str]:
    """All but those that the letter says in its own words."""
    retest = wording.retest_sentence(ruling.retest) if ruling.retest else ""
    return (note for note in ruling.notes if note not in (*DISCLAIMERS, retest))


def _by_the_other_rule(result: Result, rule: Rule) -> str:
    """The index under the hypopnea rule that `rule` does not use, as a sentence, if it is known."""
    if not any(name.endswith("-4") for name in rule.thresholds):
        index, words = Index.AHI_4, "Counting only hypopneas with a 4% desaturation"
    elif Index.AHI_3A in result.indices:
        index, words = Index.AHI_3A, "Counting hypopneas with a 3% desaturation or an arousal"
    elif result.hypopnea_rule is HypopneaRule.FOUR_PERCENT:
        return "The study was scored by the 4% rule alone, so the index under the 3% rule is not known."
    else:
        index, words = result.main_index, "Counting every hypopnea that the laboratory scored"
    if rate := result.indices.get(index):
        return f"{words}: {wording.index_phrase(index, rate, result)}."
    if span := result.ranges.get(index):
        value = wording.span_value(span, result.thresholds_of(index))
        return f"{words}: {MEASURES[index].name} {value} an hour."
    return ""


def _symptoms(facts: Facts) -> Iterator[str]:
    if facts.epworth is not None:
        yield f"Epworth {facts.epworth} of 24" + (f" on {facts.epworth_day}" if facts.epworth_day else "")
    yield from sorted(each.replace("-", " ") for each in facts.conditions)
    yield from sorted(
        f"past {each.replace('-', ' ')}" for each in facts.resolved_conditions - facts.conditions
    )
