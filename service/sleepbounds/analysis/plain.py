"""An analysis as plain data for JSON, unrounded. A bound that does not exist is null."""

from typing import Any

import msgspec

from sleepbounds.analysis import wording
from sleepbounds.analysis.values import Analysis, IndexResult, Indices
from sleepbounds.rules import Decision

Json = dict[str, Any]


def as_json(analysis: Analysis) -> Json:
    study, panel = analysis.study, analysis.panel
    plain = {
        "id": study.name,
        "patient": study.patient.key if study.patient else None,
        "date": study.day,
        "study_type": analysis.study_type,
        "preliminary": study.preliminary,
        "child": study.facts.is_child,
        "confidence": analysis.options.confidence,
        "method": analysis.options.method,
        "sides": analysis.options.sides,
        "indices": _indices(analysis.indices),
        "decisions": {rule: _decision(rule, analysis) for rule in analysis.decisions},
        "headline": analysis.headline,
        "cautions": analysis.cautions,
        "conclusion": analysis.conclusion,
        "ledger": analysis.ledger,
        "basis": {"digest": analysis.basis.digest, "method_version": analysis.basis.method_version},
    }
    further: Json = {
        "nights": [{"start": night.start, "indices": _indices(night.indices)} for night in analysis.nights],
        "treated": {"indices": _indices(analysis.treated)} if analysis.treated else None,
        "response": analysis.response,
        "central": analysis.central,
        "staging": analysis.staging,
        "panel": panel
        and {
            "scorers": {
                name: {
                    "indices": _indices(result.indices),
                    "decisions": {rule: _verdicts(each) for rule, each in result.decisions.items()},
                    "ledger": result.ledger,
                }
                for name, result in panel.scorers.items()
            },
            "intervals": panel.intervals,
            "disputed": panel.disputed,
        },
    }
    return plain_data(plain | {key: value for key, value in further.items() if value})


def plain_data(value: object) -> Json:
    """Exactly what a reader of the JSON gets: lists for tuples, text for dates, null for infinity."""
    return msgspec.json.decode(msgspec.json.encode(value), type=Json)


def index_json(result: IndexResult) -> Json:
    found = result.estimate
    plain = {
        "value": found.value,
        "events": found.events,
        "hours": found.hours,
        "method": found.method,
        "lower": found.lower,
        "upper": found.upper,
        "intervals": found.intervals,
        "p_at_least": {f"{threshold:g}": p for threshold, p in found.p_at_least.items()},
    }
    return plain | {"severity": result.severity} if result.severity else plain


def _indices(indices: Indices) -> Json:
    return {index: index_json(result) for index, result in indices.items()}


def _verdicts(decision: Decision) -> Json:
    return {
        "standard": decision.standard,
        "inclusive": decision.inclusive,
        "exclusive": decision.exclusive,
        "uncertain": decision.uncertain,
        "robust": decision.robust,
        "policy": decision.policy,
        "verdict": decision.verdict,
    }


def _decision(rule: str, analysis: Analysis) -> Json:
    decision = analysis.decisions[rule]
    return _verdicts(decision) | {
        "title": decision.rule.title,
        "version": decision.rule.version,
        "formula": decision.rule.formula,
        "thresholds": dict(sorted(decision.rule.thresholds.items())),
        "criteria": decision.criteria,
        "missing": decision.missing,
        "settling": analysis.settling.get(rule, ()),
        "notes": (*decision.notes, *wording.settling_sentences(rule, analysis)),
    }
