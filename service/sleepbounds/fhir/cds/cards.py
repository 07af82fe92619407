"""The cards of CDS Hooks, worded from a stored result."""

import re
import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from sleepbounds.fhir.elements import Json, present
from sleepbounds.result import Result
from sleepbounds.rules import Rule, Verdict

MAX_SUMMARY = 139

# What could start emphasis, code, a link, an image, HTML, an entity, a table, a heading or a list.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>&|~#@]|^[-+=]|:(?=//)|(?<=www)\.", re.IGNORECASE)


class StoredResult(NamedTuple):
    id: str
    result: Result

    @property
    def study(self) -> str:
        return f"the sleep study of {self.result.date}" if self.result.date else "the sleep study"


class Card(NamedTuple):
    summary: str
    indicator: str
    paragraphs: Iterable[str]
    """Plain text."""
    report_id: str | None = None

    def as_json(self, report_url: str | None) -> Json:
        lines = (line.strip() for text in self.paragraphs for line in text.splitlines())
        card = {
            "summary": textwrap.shorten(self.summary, MAX_SUMMARY, placeholder=" ..."),
            "indicator": self.indicator,
            "detail": "\n\n".join(_MARKDOWN.sub(r"\\\g<0>", line) for line in lines if line),
            "source": {"label": "sleepbounds"},
            "links": report_url and [{"label": "Open the report", "url": report_url, "type": "absolute"}],
        }
        return present(card)


def borderline_card(stored: StoredResult) -> Card | None:
    """None unless the headline verdict is uncertain."""
    decision = stored.result.decisions[stored.result.headline]
    if not decision.uncertain:
        return None
    verdict = decision.verdict.words
    summary = f"Borderline: {stored.study} is too close to a threshold for a firm verdict ({verdict})"
    return Card(summary, "info", [stored.result.conclusion], stored.id)


def coverage_card(stored: StoredResult, rule: Rule) -> Card | None:
    """None if the rule is met under its own policy. A payer is not bound by the site's or the sender's."""
    title, policy = rule.cited, rule.policy
    decision = stored.result.decisions[rule.id]
    verdict = decision.by_policy[policy]
    if verdict is Verdict.ELIGIBLE:
        return None
    source = f"From {stored.study}."
    if decision.verdict != verdict:
        source += (
            f" The verdict is {verdict.words} under the rule's own policy, {policy}."
            " The reasons below are for the policy that was chosen when the study was submitted."
        )
    paragraphs = [source, stored.result.texts.reasons[rule.id]]
    if verdict is Verdict.NOT_APPLICABLE:
        return Card(f"{title}: the rule does not apply to {stored.study}", "info", paragraphs, stored.id)
    if verdict is Verdict.NOT_ELIGIBLE:
        return Card(f"{title}: {stored.study} does not meet the criteria", "warning", paragraphs, stored.id)
    missing = "; ".join(decision.missing) if decision.policy == policy else ""
    summary = f"{title}: needs {missing}"
    if not missing or len(summary) > MAX_SUMMARY:
        summary = f"{title}: {stored.study} needs more information"
    first = [f"Missing: {missing}."] if missing else []
    rest = [line for text in paragraphs for line in text.splitlines() if line not in first]
    return Card(summary, "warning", first + rest, stored.id)


def unchecked_card(stored: StoredResult, rule: Rule, why: str) -> Card:
    return Card(f"{rule.title}: not checked for {stored.study}", "info", [why], stored.id)


def no_study_card(rule: Rule) -> Card:
    advice = (
        "sleepbounds holds no final diagnostic sleep study for this patient. One may exist elsewhere, "
        "or be filed under another identifier."
    )
    return Card(f"{rule.title}: not checked, since no final sleep study was found", "info", [advice])
