"""The result as plain text, to be appended to the lab's own report. Many EHRs keep nothing else."""

from collections.abc import Iterator

from sleepbounds.result import wording
from sleepbounds.result.heading import Heading
from sleepbounds.result.night_wording import night_sentences
from sleepbounds.result.rates import as_interval
from sleepbounds.result.values import Result
from sleepbounds.rules import Verdict
from sleepbounds.study import MEASURES


def addendum_title(heading: Heading) -> str:
    report = heading.lab_report
    name = report and (report.reference or (report.identifier and f"report {report.identifier.value}"))
    return f"Uncertainty addendum to {name or 'the sleep study report'}"


def addendum(result: Result, conclusion: str, headline_reasons: str) -> str:
    heading = result.heading
    about = [
        f"Patient: {result.patient.removeprefix('|')}" if result.patient else "",
        f"Study: {heading.identifier.value}" if heading.identifier else "",
        f"Date: {result.date}" if result.date else "",
        "The scoring is preliminary." if result.preliminary else "",
    ]
    applied = (each for each in result.decisions.values() if each.verdict is not Verdict.NOT_APPLICABLE)
    sections = (
        (addendum_title(heading), *filter(None, about)),
        (conclusion,),
        tuple(_figures(result)),
        tuple(night_sentences(result)),
        [f"{ruling.title}: {wording.by_policy(ruling)}." for ruling in applied],
        (headline_reasons,),
        wording.ledger_sentences(result.ledger),
        (
            f"Interval method: {result.method}; method version {result.basis.method_version}.",
            wording.INTENDED_USE,
        ),
    )
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _figures(result: Result) -> Iterator[str]:
    yield from (wording.index_sentence(index, rate, result) for index, rate in result.indices.items())
    for index, span in result.ranges.items():
        value = wording.span_value(span, result.thresholds_of(index))
        yield f"{MEASURES[index].name}: {value} an hour. Missing: {span.missing}."
    main = result.main_index
    for label, portion in result.portions:
        if main in portion.indices:
            yield f"{label}: {wording.index_phrase(main, portion.indices[main], result)}."
    if result.panel and main in result.panel.intervals:
        across = wording.bounds(as_interval(result.panel.intervals[main]), result.grades_from)
        yield f"{MEASURES[main].name} with the spread between scorers: {across}."
