"""Records of format 2, whose result stands alone.

Stored search rows are checked against `project`, so it must go on giving the same rows for the same record.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time

import msgspec

from sleepbounds.record.entries import AnalysisEntry
from sleepbounds.record.rows import ELIGIBILITY, AnalysisRow, FindingRow, analysis_row, finding_of
from sleepbounds.result import Result

_RESULT = msgspec.json.Decoder(Result)


def result_in(entry: AnalysisEntry) -> Result:
    return _RESULT.decode(entry.result)


def project(number: int, entry: AnalysisEntry) -> tuple[AnalysisRow, list[FindingRow]]:
    result, study = result_in(entry), entry.study
    patient, first = result.heading.patient, study.start or result.date
    status = result.status(amends=entry.replaces is not None)
    analysis = analysis_row(number, entry, status, patient.link.identifier if patient else None)._replace(
        study_start=_moment(first, time.min),
        study_end=_moment(study.end or first, time.max),
        study_day=result.date,
    )
    return analysis, list(_findings(number, result, study_time=None if study.end else study.start))


def _findings(number: int, result: Result, study_time: datetime | None) -> Iterator[FindingRow]:
    """One row for each Observation of the Bundle. A night has its own time unless that is `study_time`."""
    main = result.main_index
    for index in result.indices:
        yield FindingRow(number, index, index, method=result.hypopnea_rule if index is main else None)
    for rule, of in result.decisions.items():
        verdicts = (of.standard, of.inclusive, of.exclusive, of.uncertain, of.robust)
        yield FindingRow(number, finding_of(rule), ELIGIBILITY, rule, *verdicts, method=rule)
    for place, night in enumerate(result.nights, 1):
        if main in night.indices:
            start = night.start or None
            is_own = _moment(start, time.min) != _moment(study_time, time.min)
            first, last = (_moment(start, of_day) if is_own else None for of_day in (time.min, time.max))
            yield FindingRow(number, f"night-{place}", "night-index", own_start=first, own_end=last)
    if result.treated and main in result.treated.indices:
        yield FindingRow(number, "treated", "treated-index")
    if result.response:
        yield FindingRow(number, "response", "treatment-response")
    if result.central:
        yield FindingRow(number, "central-share", "central-share")
    others = {"sleep-figures": result.sleep, "lab-figures": result.reported}
    for code in (*filter(others.get, others), *result.patterns):
        yield FindingRow(number, code, code)
    for place, scorer in enumerate(result.panel.scorers.values() if result.panel else (), 1):
        if main in scorer.indices:
            yield FindingRow(number, f"scorer-{place}", "scorer-index")


def _moment(when: datetime | date | None, of_day: time) -> datetime | None:
    """A time as the Bundle gives it: to the millisecond, or if it has no zone, as a whole day in UTC."""
    if isinstance(when, datetime) and when.tzinfo:
        return when.replace(microsecond=when.microsecond // 1000 * 1000)
    return datetime.combine(when, of_day, UTC) if when else None
