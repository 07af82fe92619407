"""The studies that a rule left open: those whose verdict is uncertain, and those that need information."""

from collections.abc import Iterator
from typing import NamedTuple

from sleepbounds.app.access.access_log import Access
from sleepbounds.app.auditing.audit_report import as_cell, log_cases
from sleepbounds.app.auditing.period_report import Case, case_of, withheld_note
from sleepbounds.app.patients.holds import HELD_NOTE, is_held
from sleepbounds.app.results.stored_reports import result_to_show
from sleepbounds.app.service import Service
from sleepbounds.record.rows import finding_of
from sleepbounds.report.csv import Cell, csv_lines
from sleepbounds.report.subject import Subject, subject_of
from sleepbounds.result import Result
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.search import verdicts
from sleepbounds.store.search.verdicts import PAGE, ReportPeriod

_WHO = ("name", "record_number", "assigning_authority", "patient", "birth_date", "study")
_CASE = tuple(name for name in Case.__struct_fields__ if name not in _WHO)
CSV_COLUMNS = (*_WHO, *_CASE, "uncertain", "missing", "notes")


class OpenCase(NamedTuple):
    case: Case
    subject: Subject
    result: Result | None
    """None while the study is held, since its figures may not be this patient's."""


class CasePage(NamedTuple):
    cases: list[OpenCase]
    withheld: list[int]
    """The records that fail their check. An audit must go on past them, and say so."""
    last: int | None
    """The record after which the next page begins. None on the last page."""


def open_cases(service: Service, rule: str, period: ReportPeriod, after: int, size: int) -> CasePage:
    """Oldest record first."""
    with service.database.reading() as connection:
        numbers = verdicts.left_open(connection, finding_of(rule), period, after, size + 1)
    page = CasePage([], [], numbers[size - 1] if len(numbers) > size else None)
    for number in numbers[:size]:
        try:
            record = service.reader.analysis(number)
            result = result_to_show(service.archive, record)
            subject = subject_of(result, result.heading)
            shown = None if is_held(service, record.entry.study_id) else result
            page.cases.append(OpenCase(case_of(record.entry, rule, result), subject, shown))
        except DamagedError:
            page.withheld.append(number)
    return page


def open_cases_csv(
    service: Service, rule: str, period: ReportPeriod, access: Access, *, named: bool
) -> Iterator[bytes]:
    """A page is in memory at a time, and its patients are in the access log before it is given out."""

    def rows() -> Iterator[list[Cell]]:
        after: int | None = 0
        while after is not None:
            cases, withheld, after = open_cases(service, rule, period, after, PAGE)
            log_cases(service, access, [each.case for each in cases])
            found = [_cells(each, named) for each in cases]
            found += [{"notes": withheld_note(number)} for number in withheld]
            yield from ([row.get(name) for name in CSV_COLUMNS] for row in found)

    return csv_lines(CSV_COLUMNS, rows())


def _cells(each: OpenCase, named: bool) -> dict[str, Cell]:
    case, subject, result = each
    who = (subject.name, subject.number, subject.authority, case.patient, subject.birth, case.study)
    whose: dict[str, Cell] = dict(zip(_WHO, who, strict=True)) if named else {}
    if result is None:
        return {**whose, "report": case.report, "date": as_cell(case.date), "notes": HELD_NOTE}
    ruling = result.decisions[case.rule]
    return {
        **{name: as_cell(getattr(case, name)) for name in _CASE},
        **whose,
        "uncertain": ruling.uncertain,
        "missing": "; ".join(ruling.missing),
    }
