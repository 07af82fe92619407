"""The whole audit report, and its forms for programs. Cases are read and written a page at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

import msgspec
from msgspec.structs import asdict, astuple

from sleepbounds.app.access.access_log import Access, log_access
from sleepbounds.app.auditing.decision_review import Review, ReviewedDecision, review_decisions, review_of
from sleepbounds.app.auditing.period_report import (
    Case,
    PeriodReport,
    period_report,
    uncertain_cases,
    withheld_note,
)
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError
from sleepbounds.report.csv import Cell, csv_lines
from sleepbounds.rules import Policy
from sleepbounds.store.search.verdicts import PAGE, ReportPeriod
from sleepbounds.tabular.decisions import TakenDecision

_DECISION_COLUMNS = ("line", "decided_on", "approved", "policy", "verdict", "reconstructed", "notes")
_SHARE_COLUMNS = ("count", "total", "share", "share_lower", "share_upper")
CSV_COLUMNS = (
    "section",
    "row",
    *_SHARE_COLUMNS,
    *Case.__struct_fields__,
    *_DECISION_COLUMNS,
    "first_day",
    "last_day",
)


class AuditQuery(NamedTuple):
    rule: str
    period: ReportPeriod
    decisions: Iterable[TakenDecision | InputError] | None = None
    policy: Policy | None = None
    """The policy to review the decisions under; by default each rule's own."""


class AuditReport(NamedTuple):
    summary: PeriodReport
    case_pages: Iterator[list[Case]]
    review: Review | None
    unreadable: list[InputError]
    """The rows of decisions that could not be read."""
    withheld: list[int]
    """The records that fail their check. It is filled as `case_pages` is read."""


def audit_report(
    service: Service,
    question: AuditQuery,
    access: Access,
    advance: Callable[[int], None] = lambda _rows: None,
) -> AuditReport:
    """Each patient is in the access log before anything of theirs is given out."""
    summary = period_report(service, question.rule, question.period)
    review, rows = None, list(question.decisions or ())
    if question.decisions is not None:
        taken = [row for row in rows if isinstance(row, TakenDecision)]
        within = [row for row in taken if question.period.holds(row.day)]
        reviewed = _counting(review_decisions(service, within, question.rule, question.policy), advance)
        review = review_of(reviewed, outside_period=len(taken) - len(within))
        log_cases(service, access, (each.case for each in review.listed if each.case))
    unreadable = [row for row in rows if isinstance(row, InputError)]
    withheld: list[int] = []
    cases = uncertain_cases(service, question.rule, question.period, withheld)
    return AuditReport(summary, _case_pages(service, cases, access, advance), review, unreadable, withheld)


def _counting(
    decisions: Iterable[ReviewedDecision], advance: Callable[[int], None]
) -> Iterator[ReviewedDecision]:
    for reviewed in decisions:
        yield reviewed
        advance(1)


def _case_pages(
    service: Service, cases: Iterator[Case], access: Access, advance: Callable[[int], None]
) -> Iterator[list[Case]]:
    while page := list(islice(cases, PAGE)):
        log_cases(service, access, page)
        yield page
        advance(len(page))


def log_cases(service: Service, access: Access, cases: Iterable[Case]) -> None:
    patients: dict[str | None, str | None] = {
        case.patient: f"DiagnosticReport/{case.report}" for case in cases
    }
    if patients:
        log_access(service, replace(access, patients=patients, is_logged=False))


def report_json(report: AuditReport) -> Iterator[bytes]:
    """One JSON object, streamed in pieces."""
    head = asdict(report.summary)
    if report.review:
        head |= {"decisions": report.review, "unreadable": [str(error) for error in report.unreadable]}
    yield msgspec.json.encode(head)[:-1] + b',"cases":['
    for number, page in enumerate(report.case_pages):
        yield (b"," if number else b"") + msgspec.json.encode(page)[1:-1]
    yield b'],"withheld":%b}\n' % msgspec.json.encode(report.withheld) if report.withheld else b"]}\n"


def report_csv(report: AuditReport) -> Iterator[bytes]:
    """One sheet, whose first column says which part of the report a row is."""
    period = {"first_day": report.summary.first_day, "last_day": report.summary.last_day}
    rows = (
        row | period for row in chain(_table_rows(report.summary), _decision_rows(report), _case_rows(report))
    )
    return csv_lines(CSV_COLUMNS, ([as_cell(row.get(name)) for name in CSV_COLUMNS] for row in rows))


def _table_rows(summary: PeriodReport) -> Iterator[dict[str, object]]:
    for name, row in summary.table.rows():
        figures = dict(zip(_SHARE_COLUMNS, astuple(row), strict=True))
        yield {"section": "table", "row": name, "rule": summary.rule, **figures}
    yield {"section": "table", "row": "needs_information", "count": summary.needs_information}
    for name, count in asdict(summary.left_out).items():
        yield {"section": "left-out", "row": name, "count": count}


def _decision_rows(report: AuditReport) -> Iterator[dict[str, object]]:
    if report.review:
        yield {
            "section": "left-out",
            "row": "decisions_outside_period",
            "count": report.review.outside_period,
        }
    for reviewed in report.review.listed if report.review else ():
        row = asdict(reviewed) | (asdict(reviewed.case) if reviewed.case else {})
        for finding in reviewed.findings:
            yield row | {"section": finding, "notes": "; ".join(reviewed.notes)}
    for error in report.unreadable:
        yield {"section": "unreadable", "notes": str(error)}


def _case_rows(report: AuditReport) -> Iterator[dict[str, object]]:
    for case in chain.from_iterable(report.case_pages):
        yield {"section": "depends-on-policy", **asdict(case)}
    for number in report.withheld:
        yield {"section": "withheld", "notes": withheld_note(number)}


def as_cell(value: object) -> Cell:
    return value if isinstance(value, int | float | None) else str(value)
