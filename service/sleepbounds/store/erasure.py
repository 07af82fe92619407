"""Removing a study from every table, and finding what was removed."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, union, update

from sleepbounds.record.entries import ErasedRecord
from sleepbounds.store import schema
from sleepbounds.store.records import ERASED
from sleepbounds.store.schema import analyses, contents, deliveries, erased_records, findings, jobs, studies

BY_STUDY = (
    deliveries,
    schema.fact_requests,
    schema.identity_checks,
    schema.patient_keys,
    schema.acts,
    schema.withdrawals,
    analyses,
    jobs,
)
"""The tables whose rows go by their `study_id`, in an order that the foreign keys allow."""
_BY_RECORD = (findings, schema.worklist)
_UNFILED = (schema.rejected_messages, schema.uploads, schema.upload_files)
ERASED_FROM = (*BY_STUDY, *_BY_RECORD, studies, contents, schema.records, *_UNFILED)
KEPT = (
    schema.accesses,
    schema.access_batches,
    erased_records,
    schema.faults,
    schema.public_keys,
    schema.retired_keys,
    schema.sessions,
    schema.sign_in_links,
    schema.spent_jwts,
    schema.tokens,
    schema.verification,
    schema.workers,
)
"""With `ERASED_FROM`, every table. A test holds that, so that no new one is forgotten."""

REWRITE = f"VACUUM FULL {', '.join(table.name for table in ERASED_FROM)}, pg_statistic;"
"""Clears PostgreSQL's files. It locks readers out too, so an operator picks the time."""

_ERASURE = select(erased_records.c.record_number)


class StoredStudy(NamedTuple):
    id: str
    patient: str
    accession: str | None
    day: date
    """The latest day that any revision gives it. A revision with no date counts by its arrival."""


def describe(connection: Connection, *where: ColumnElement[bool]) -> list[StoredStudy]:
    names = (studies.c.id, studies.c.patient, studies.c.identifier_value)
    revisions = studies.join(jobs).outerjoin(analyses, analyses.c.id == jobs.c.id)
    rows = select(*names, analyses.c.study_day, jobs.c.received_at).select_from(revisions).where(*where)
    found: dict[str, StoredStudy] = {}
    for study_id, patient, accession, day, received_at in connection.execute(rows):
        study = StoredStudy(study_id, patient, accession, day or received_at.date())
        found[study_id] = max(study, found.get(study_id, study))
    return sorted(found.values(), key=lambda each: (each.day, each.id))


def among(connection: Connection, study_ids: Collection[str]) -> list[StoredStudy]:
    return describe(connection, studies.c.id.in_(study_ids))


def record_numbers(connection: Connection, study_ids: Collection[str]) -> list[int]:
    sealed = (table for table in BY_STUDY if "record_number" in table.c)
    numbers = (select(table.c.record_number).where(table.c.study_id.in_(study_ids)) for table in sealed)
    return sorted(filter(None, connection.scalars(union(*numbers))))


def untold_withdrawals(connection: Connection) -> set[str]:
    """The studies whose withdrawal a receiver has yet to get."""
    waiting = select(deliveries.c.study_id).where(deliveries.c.is_withdrawal, deliveries.c.ended_at.is_(None))
    return set(connection.scalars(waiting))


def patient_keys(connection: Connection, study_id: str) -> set[str]:
    rows = select(analyses.c.patient, analyses.c.patient_identifier).where(analyses.c.study_id == study_id)
    given = select(schema.patient_keys.c.key).where(schema.patient_keys.c.study_id == study_id)
    return {key for each in (rows, given) for row in connection.execute(each) for key in row if key}


def remove(connection: Connection, study_ids: Collection[str], numbers: Collection[int]) -> None:
    """The caller holds `Lock.INTAKE` and `Lock.CHAIN`, and has lifted the guards."""
    inputs = connection.execute(
        select(jobs.c.submission, jobs.c.fetched).where(jobs.c.study_id.in_(study_ids))
    )
    digests = {digest for row in inputs for digest in row if digest}
    for table in _BY_RECORD:
        connection.execute(delete(table).where(table.c.record_number.in_(numbers)))
    for table in BY_STUDY:
        connection.execute(delete(table).where(table.c.study_id.in_(study_ids)))
    connection.execute(delete(studies).where(studies.c.id.in_(study_ids)))
    for column in (jobs.c.submission, jobs.c.fetched):  # another study may rest on the same bytes
        digests -= set(connection.scalars(select(column).where(column.in_(digests))))
    connection.execute(delete(contents).where(contents.c.digest.in_(digests)))
    connection.execute(
        update(schema.records).where(schema.records.c.number.in_(numbers)).values(deflated=ERASED)
    )


def add(connection: Connection, record_number: int, erased: Mapping[int, ErasedRecord]) -> None:
    rows = [{"number": number, "report_id": each.report} for number, each in erased.items()]
    if rows:
        connection.execute(insert(erased_records).values(record_number=record_number), rows)


def of_report(connection: Connection, report_id: str) -> int | None:
    """The number of the erasure that took this report."""
    number: int | None = connection.scalar(_ERASURE.where(erased_records.c.report_id == report_id))
    return number


def of_record(connection: Connection, erased: int) -> int | None:
    number: int | None = connection.scalar(_ERASURE.where(erased_records.c.number == erased))
    return number
