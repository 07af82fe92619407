"""Rows of the access log. They are only ever added."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, insert, select

from sleepbounds.audit.access import Access
from sleepbounds.store.schema import accesses, jobs, studies

_ADD = insert(accesses)
_PATIENT_OF_JOB = select(studies.c.patient).join(jobs).where(jobs.c.id == bindparam("job_id"))


def add(connection: Connection, rows: Sequence[Access]) -> None:
    connection.execute(_ADD, [row._asdict() for row in rows])


def patient_of_job(connection: Connection, job_id: str) -> str | None:
    patient: str | None = connection.scalar(_PATIENT_OF_JOB, {"job_id": job_id})
    return patient
