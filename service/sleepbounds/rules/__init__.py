"""Eligibility rules, which are kept as TOML files, and the evaluator that applies them to a study."""

from sleepbounds.rules.book import RuleBook, parse_rules, shipped_rule_files
from sleepbounds.rules.decide import decide
from sleepbounds.rules.decision import Decision, Finding, RetestOdds, Verdict, Verdicts
from sleepbounds.rules.evidence import Evidence, Measured, Reading
from sleepbounds.rules.figures import measure_name, show_number
from sleepbounds.rules.rule import Policy, Rule
from sleepbounds.rules.truth import Status

__all__ = [
    "Decision",
    "Evidence",
    "Finding",
    "Measured",
    "Policy",
    "Reading",
    "RetestOdds",
    "Rule",
    "RuleBook",
    "Status",
    "Verdict",
    "Verdicts",
    "decide",
    "measure_name",
    "parse_rules",
    "shipped_rule_files",
    "show_number",
]
