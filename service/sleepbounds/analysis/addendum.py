"""The result as plain text, to be appended to the lab's own report. Many EHRs keep nothing else."""

from collections.abc import Iterator

from sleepbounds.analysis import wording
from sleepbounds.analysis.values import Analysis
from sleepbounds.rules import Verdict
from sleepbounds.study import MEASURE_NAMES


def addendum_title(analysis: Analysis) -> str:
    report = analysis.study.lab_report
    name = report and (report.reference or (report.identifier and f"report {report.identifier.value}"))
    return f"Uncertainty addendum to {name or 'the sleep study report'}"


def addendum(analysis: Analysis) -> str:
    study, options = analysis.study, analysis.options
    about = [
        f"Patient: {study.patient.key.removeprefix('|')}" if study.patient else "",
        f"Study: {study.identifier.value}" if study.identifier else "",
        f"Date: {study.day}" if study.day else "",
        "The scoring is preliminary." if study.preliminary else "",
    ]
    sections = (
        (addendum_title(analysis), *filter(None, about)),
        (analysis.conclusion,),
        tuple(_figures(analysis)),
        tuple(_verdicts(analysis)),
        (wording.reasons(analysis.headline, analysis),),
        wording.ledger_sentences(analysis.ledger),
        (
            f"Interval method: {options.method}; method version {analysis.basis.method_version}.",
            wording.INTENDED_USE,
        ),
    )
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _figures(analysis: Analysis) -> Iterator[str]:
    yield from analysis.sentences.values()
    main = analysis.main_index
    others = {f"Night {number}": night.indices for number, night in enumerate(analysis.nights, 1)}
    if analysis.treated:
        others["On treatment"] = analysis.treated
    if analysis.panel:
        others |= {f"Scorer {name}": result.indices for name, result in analysis.panel.scorers.items()}
    for label, indices in others.items():
        if main in indices:
            yield f"{label}: {wording.index_phrase(main, indices[main], analysis)}."
    if analysis.panel and main in analysis.panel.intervals:
        across = wording.bounds(analysis.panel.intervals[main], analysis.indices[main].estimate.p_at_least)
        yield f"{MEASURE_NAMES[main][0]} with the spread between scorers: {across}."


def _verdicts(analysis: Analysis) -> Iterator[str]:
    for decision in analysis.decisions.values():
        if decision.verdict is not Verdict.NOT_APPLICABLE:
            yield f"{decision.rule.title}: {wording.by_policy(decision)}."
