"""Choosing among the studies that have a current result."""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

from sqlalchemy import Connection, select

from sleepbounds.store.schema import analyses, fact_requests, studies
from sleepbounds.store.search.verdicts import ReportPeriod, within
from sleepbounds.store.studies import is_identified_by
from sleepbounds.store.work.fact_requests import IS_WAITING


class ChosenStudy(NamedTuple):
    id: str
    patient: str
    identifier_system: str | None
    identifier_value: str | None
    day: date | None
    report_id: str


_COLUMNS = (*studies.c[ChosenStudy._fields[:4]], *analyses.c["study_day", "id"])


def current(
    connection: Connection,
    patients: Collection[str] | None,
    accession: str | None = None,
    period: ReportPeriod | None = None,
    waiting: bool = False,
) -> list[ChosenStudy]:
    """By patient, and then by day. None sets no limit."""
    found = select(*_COLUMNS).join_from(
        studies, analyses, studies.c.current_record == analyses.c.record_number
    )
    if patients is not None:
        found = found.where(studies.c.patient.in_(patients))
    if accession is not None:
        found = found.where(is_identified_by(studies, accession))
    if period is not None:
        found = found.where(within(period))
    if waiting:
        found = found.where(studies.c.id.in_(select(fact_requests.c.study_id).where(IS_WAITING)))
    ordered = found.order_by(studies.c.patient, analyses.c.study_day, analyses.c.record_number)
    return [ChosenStudy._make(row) for row in connection.execute(ordered)]
