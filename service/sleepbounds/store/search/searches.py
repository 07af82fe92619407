"""Searching the current analyses, their Observations, and the jobs."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Select, case, false, func, or_, select

from sleepbounds.errors import MalformedError
from sleepbounds.fhir.elements import TERMINOLOGY
from sleepbounds.fhir.results.task import TaskRow, TaskStatus
from sleepbounds.fhir.results.terms import ResultTerm
from sleepbounds.fhir.search.parameters import PATIENTS
from sleepbounds.fhir.search.query import CURSOR, Search, Token
from sleepbounds.record.withdrawn import ENTERED_IN_ERROR
from sleepbounds.store.acts import IS_HELD
from sleepbounds.store.patients import by_every_key, is_study_of
from sleepbounds.store.schema import analyses, findings, jobs, studies, withdrawals
from sleepbounds.store.search.matching import (
    Condition,
    Matcher,
    Together,
    all_of,
    always,
    coded,
    count_of,
    dated,
    identified,
    rows_after,
)
from sleepbounds.store.withdrawals import IN_FORCE
from sleepbounds.store.work.identity_checks import IS_UNCHECKED
from sleepbounds.store.work.jobs import JobState
from sleepbounds.study.terms import EQUIVALENTS, OWN_SYSTEM, POLYSOMNOGRAPHY_REPORT

_FHIR = "http://hl7.org/fhir/"
FOR_CHART = "for a chart"
"""A criterion for our own use, which no query can name: filed under this key, with no doubt of it."""


class Searchable(NamedTuple):
    """Rows that have an `id` and a `patient`."""

    rows: Select[Any]
    matchers: Mapping[str, Matcher | Together]
    order: tuple[ColumnElement[Any], ...]
    """A unique key, in the order in which the rows came."""
    when: ColumnElement[Any]
    key_of: Callable[[Connection, str], Sequence[object] | None]
    """Gives a cursor's `when` and `order` values, even if its row is no longer current."""
    with_withdrawn: Select[Any] | None = None
    """In place of `rows`, where the status `entered-in-error` is asked for."""


class Rows(NamedTuple):
    rows: Sequence[Row[Any]]
    total: int | None
    cursor: str | None


def find(connection: Connection, among: Searchable, search: Search) -> Rows:
    shown = among.rows
    if among.with_withdrawn is not None and ENTERED_IN_ERROR in {t.code for t in search.values_of("status")}:
        shown = among.with_withdrawn
    query = shown.where(all_of(by_every_key(connection, search).criteria, among.matchers))
    sort = search.sort or ""
    skipped = 0 if sort.endswith("date") else 1
    after = None
    if search.cursor is not None:
        after = among.key_of(connection, search.cursor) if _is_id(search.cursor) else None
        if after is None:
            raise MalformedError("it is not from a `next` link of this search", CURSOR)
    rows: Sequence[Row[Any]] = []
    if search.count:
        key = (among.when, *among.order)[skipped:]
        rows = rows_after(connection, query, key, after and after[skipped:], "-" in sort, search.count + 1)
    has_more = len(rows) > search.count
    if search.count and not has_more and after is None:
        return Rows(rows, len(rows), None)
    total = count_of(connection, query) if search.wants_total else None
    return Rows(rows[: search.count], total, rows[search.count - 1].id if has_more else None)


def _is_id(text: str) -> bool:
    return re.fullmatch("[A-Za-z0-9.-]+", text) is not None


def _is_shown_for(*keys: str) -> Condition:
    return is_study_of(*keys) & (~IS_HELD | studies.c.retired_at.is_not(None))


def _is_for_chart(key: str) -> Condition:
    return (studies.c.patient == key) & ~IS_HELD & ~IS_UNCHECKED


_STUDY_TIME = func.coalesce(analyses.c.study_start, analyses.c.recorded_at)
_IS_OF_ANALYSIS = findings.c.record_number == analyses.c.record_number
_IS_CURRENT = studies.c.current_record == analyses.c.record_number
_IS_WITHDRAWN = analyses.c.record_number.in_(select(withdrawals.c.last_record).where(IN_FORCE))
_IS_CURRENT_OR_WITHDRAWN = (studies.c.id == analyses.c.study_id) & (_IS_CURRENT | _IS_WITHDRAWN)
_STATUS = case((_IS_WITHDRAWN, ENTERED_IN_ERROR), else_=analyses.c.status)
_OF_ANALYSIS: dict[str, Matcher | Together] = dict.fromkeys(PATIENTS, Together(_is_shown_for)) | {
    "_id": coded(analyses.c.id, ""),
    "_lastUpdated": dated(analyses.c.recorded_at),
    "recorded": dated(analyses.c.recorded_at),
    "identifier": identified(analyses.c.identifier_system, analyses.c.identifier_value),
    "code": always(POLYSOMNOGRAPHY_REPORT.system, POLYSOMNOGRAPHY_REPORT.code),
    "status": coded(_STATUS, f"{_FHIR}diagnostic-report-status"),
    "date": dated(analyses.c.study_start, func.coalesce(analyses.c.study_end, analyses.c.study_start)),
}


def _target(reference: str) -> Condition:
    resource_type, _, resource_id = reference.partition("/")
    if resource_type == "DiagnosticReport":
        return analyses.c.id == resource_id
    analysis_id, _, name = resource_id.partition("-")
    has_it = select(findings.c.name).where(_IS_OF_ANALYSIS, findings.c.name == name).exists()
    return (analyses.c.id == analysis_id) & has_it


def _analysis_key(connection: Connection, analysis_id: str) -> Sequence[object] | None:
    row = connection.execute(
        select(_STUDY_TIME, analyses.c.record_number).where(analyses.c.id == analysis_id)
    )
    return row.first()


def _analyses(shown: Condition) -> Select[Any]:
    return select(analyses.c.id, analyses.c.patient).join_from(analyses, studies, shown)


ANALYSES = Searchable(
    _analyses(_IS_CURRENT),
    _OF_ANALYSIS | {"target": _target, FOR_CHART: _is_for_chart},
    (analyses.c.record_number,),
    _STUDY_TIME,
    _analysis_key,
    _analyses(_IS_CURRENT_OR_WITHDRAWN),
)


def _has_id(observation_id: str) -> Condition:
    analysis_id, _, name = observation_id.partition("-")
    return (analyses.c.id == analysis_id) & (findings.c.name == name)


def _has_code(token: Token) -> Condition:
    ours = [code for code, standard in EQUIVALENTS.items() if token.admits(standard.system, standard.code)]
    return or_(coded(findings.c.code, OWN_SYSTEM)(token), *(findings.c.code == str(code) for code in ours))


_START = func.coalesce(findings.c.own_start, analyses.c.study_start)
_END = func.coalesce(findings.c.own_end, analyses.c.study_end, analyses.c.study_start)
_OBSERVED = func.coalesce(findings.c.own_start, analyses.c.study_start, analyses.c.recorded_at)


def _finding_key(connection: Connection, observation_id: str) -> Sequence[object] | None:
    key = select(_OBSERVED, analyses.c.record_number, findings.c.name)
    return connection.execute(key.where(_IS_OF_ANALYSIS, _has_id(observation_id))).first()


def _observations(shown: Condition) -> Select[Any]:
    named = select((analyses.c.id + "-" + findings.c.name).label("id"), analyses.c.patient)
    return named.join_from(analyses, studies, shown).join(findings, _IS_OF_ANALYSIS)


OBSERVATIONS = Searchable(
    _observations(_IS_CURRENT),
    _OF_ANALYSIS
    | {
        "_id": lambda token: false() if token.system or not token.code else _has_id(token.code),
        "code": _has_code,
        "method": coded(findings.c.method, OWN_SYSTEM),
        "category": always(f"{TERMINOLOGY}observation-category", "procedure"),
        "status": coded(_STATUS, f"{_FHIR}observation-status"),
        "date": dated(_START, _END),
    },
    (analyses.c.record_number, findings.c.name),
    _OBSERVED,
    _finding_key,
    _observations(_IS_CURRENT_OR_WITHDRAWN),
)

_IS_DONE = jobs.c.state == JobState.DONE.value
_TASK_STATUS = case(
    (jobs.c.state == JobState.FAILED.value, TaskStatus.FAILED.value),
    (studies.c.retired_at.is_not(None), TaskStatus.ENTERED_IN_ERROR.value),
    (_IS_DONE, TaskStatus.COMPLETED.value),
    (jobs.c.state == JobState.RUNNING.value, TaskStatus.IN_PROGRESS.value),
    else_=TaskStatus.ACCEPTED.value,
)


def _job_key(connection: Connection, job_id: str) -> Sequence[object] | None:
    received_at = connection.scalar(select(jobs.c.received_at).where(jobs.c.id == job_id))
    return (received_at, received_at, job_id) if received_at else None


TASKS = Searchable(
    select(
        jobs.c.id,
        _TASK_STATUS.label("status"),
        *studies.c["patient", "identifier_system", "identifier_value"],
        *jobs.c["revision", "caller", "received_at", "ended_at", "failure"],
        _IS_DONE.label("has_result"),
    ).join_from(jobs, studies),
    dict.fromkeys(PATIENTS, Together(is_study_of))
    | {
        "_id": coded(jobs.c.id, ""),
        "_lastUpdated": dated(func.coalesce(jobs.c.ended_at, jobs.c.received_at)),
        "identifier": identified(studies.c.identifier_system, studies.c.identifier_value),
        "code": always(OWN_SYSTEM, ResultTerm.ANALYZE),
        "status": coded(_TASK_STATUS, f"{_FHIR}task-status"),
        "date": dated(jobs.c.received_at),
        "authored-on": dated(jobs.c.received_at),
    },
    (jobs.c.received_at, jobs.c.id),
    jobs.c.received_at,
    _job_key,
)


def find_task(connection: Connection, job_id: str) -> TaskRow | None:
    row = connection.execute(TASKS.rows.where(jobs.c.id == job_id)).first()
    return TaskRow._make(row) if row else None
