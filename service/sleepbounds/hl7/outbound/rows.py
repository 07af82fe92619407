"""A result's OBX segments. Receivers drop what they do not know, so an interval is given in three ways."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sleepbounds.hl7.writing import CONCLUSION, OWN_CODES, Value, text_lines
from sleepbounds.result import Rate, Result, Ruling
from sleepbounds.result.night import Dependence, Pattern
from sleepbounds.result.night_wording import pattern_name, pattern_sentence
from sleepbounds.result.values import Texts
from sleepbounds.result.wording import percent
from sleepbounds.rules import Verdict, show_number
from sleepbounds.study import MEASURES, Index, Measure
from sleepbounds.study.measures import FRACTION, YES_OR_NO
from sleepbounds.study.terms import EQUIVALENTS

_PER_HOUR = ("/h", "per hour", "UCUM")
_WITHDRAWN = "This result has been withdrawn. Do not use it."


class ObxRow(NamedTuple):
    kind: str
    code: tuple[str, ...]
    value: Value
    unit: Value = ""
    note: str = ""


def result_rows(result: Result) -> list[ObxRow]:
    level = percent(result.confidence)
    return [
        ObxRow("TX", (CONCLUSION, "Conclusion", OWN_CODES), text_lines(result.conclusion)),
        *(row for index, rate in result.indices.items() for row in _index(index, rate, level)),
        *(_figure(*each) for each in (result.sleep.figures if result.sleep else {}).items()),
        *(_figure(*each) for each in result.reported.items()),
        *(_dependence(pattern, found, result) for pattern, found in result.patterns.items()),
        *(_verdict(rule, decision) for rule, decision in result.decisions.items()),
        ObxRow("TX", ("addendum", "Uncertainty addendum", OWN_CODES), text_lines(result.texts.addendum)),
    ]


def withdrawal_rows(result: Result) -> list[ObxRow]:
    """The rows as they were sent, with the text replaced for a receiver that shows it whatever its status."""
    rows = result_rows(replace(result, conclusion=_WITHDRAWN, texts=Texts(_WITHDRAWN)))
    return [row._replace(note=row.note and _WITHDRAWN) for row in rows]


def _index(index: Index, rate: Rate, level: str) -> Iterator[ObxRow]:
    value, lower, upper = (
        show_number(x, rate.chances, 2) if math.isfinite(x) else "" for x in (rate.value, *rate.interval)
    )
    short_name, name = MEASURES[index].name, MEASURES[index].full_name
    code: tuple[str, ...] = (index, name, OWN_CODES)
    if standard := EQUIVALENTS.get(index):
        code = (standard.code, standard.display or "", "LN", *code)
    span = f"{lower} to {upper}" if upper else f"{lower} or more"
    yield ObxRow("NM", code, value, _PER_HOUR, f"{short_name}, {level} confidence interval: {span} per hour.")
    interval = (f"{index}-interval", f"{short_name}, {level} confidence interval", OWN_CODES)
    yield ObxRow("SN", interval, ("", lower, "-", upper) if upper else (">=", lower), _PER_HOUR)


def _figure(measure: Measure, value: float) -> ObxRow:
    code, unit = (measure, MEASURES[measure].label, OWN_CODES), MEASURES[measure].unit
    if unit is YES_OR_NO:
        return ObxRow("CE", code, ("Y", "Yes", "HL70136") if value else ("N", "No", "HL70136"))
    ucum = "%" if unit is FRACTION else unit.ucum
    return ObxRow("NM", code, f"{unit.scale * value:.2f}", (ucum, unit.suffix.strip(), "UCUM"))


def _dependence(pattern: Pattern, found: Dependence, result: Result) -> ObxRow:
    value = (found.outcome, found.outcome.replace("-", " "), OWN_CODES)
    code = (pattern, pattern_name(pattern), OWN_CODES)
    return ObxRow("CE", code, value, note=pattern_sentence(pattern, found, result))


def _verdict(rule: str, decision: Ruling) -> ObxRow:
    verdict = decision.verdict
    by_policy = "; ".join(f"{policy}: {each.words}" for policy, each in decision.by_policy.items())
    note = f"Under the {decision.policy} policy ({by_policy})."
    if decision.missing:
        note += f"\nMissing: {'; '.join(decision.missing)}."
    if decision.unverified:
        note += "\nThe rule is unverified."
    code = (rule, f"Criteria of {rule}", OWN_CODES)
    applies = verdict is not Verdict.NOT_APPLICABLE
    return ObxRow("CE", code, (verdict, verdict.words, OWN_CODES), note=note if applies else "")
