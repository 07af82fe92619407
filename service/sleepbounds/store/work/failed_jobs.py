"""Parked jobs: those that have failed, and whose study still waits for their result.

A failed job stops being parked once its study is withdrawn or sent again. Running it then would
restore a withdrawn study, or give one submission two results.
"""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, or_, select, text, update

from sleepbounds.store.engine.database import is_storable
from sleepbounds.store.schema import jobs, studies
from sleepbounds.store.work.jobs import UNFINISHED, JobState


class ParkedJob(NamedTuple):
    id: str
    caller: str
    received_at: datetime
    attempts: int
    failure: str


class Unanalysed(NamedTuple):
    """A submission that has no result: its job is parked, or has not ended."""

    id: str
    study_id: str
    patient: str
    accession: str | None
    received_at: datetime
    has_failed: bool


_later = jobs.alias("later")
_SENT_AGAIN = exists().where(
    _later.c.study_id == jobs.c.study_id,
    _later.c.revision > jobs.c.revision,
    or_(_later.c.issued.is_(None), jobs.c.issued.is_(None), _later.c.issued >= jobs.c.issued),
)
_LIVE = exists().where(studies.c.id == jobs.c.study_id, studies.c.retired_at.is_(None))
# The state is a literal, since the partial index would not be used with a bound parameter.
_PARKED = (text("jobs.state = 'failed'"), _LIVE, ~_SENT_AGAIN)


def every(connection: Connection) -> list[ParkedJob]:
    found = select(*jobs.c[ParkedJob._fields]).where(*_PARKED).order_by(jobs.c.ended_at)
    return [ParkedJob(*row) for row in connection.execute(found)]


def unanalysed(connection: Connection) -> list[Unanalysed]:
    """The parked ones first, and of each kind the latest first."""
    study = studies.alias("study")
    rows = select(jobs.c.id, *study.c["id", "patient", "identifier_value"], jobs.c.received_at)
    rows = rows.join_from(jobs, study, study.c.id == jobs.c.study_id)
    kinds = {True: rows.where(*_PARKED), False: rows.where(UNFINISHED)}
    found = [
        Unanalysed._make((*row, kind)) for kind, query in kinds.items() for row in connection.execute(query)
    ]
    return sorted(found, key=lambda each: (each.has_failed, each.received_at), reverse=True)


def count(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(jobs).where(*_PARKED)).scalar_one()


def requeue(connection: Connection, job_ids: Collection[str] | None, now: datetime) -> list[str]:
    """Give these parked jobs, or all, fresh attempts. The caller holds `Lock.INTAKE`."""
    chosen = update(jobs).where(*_PARKED)
    if job_ids is not None:
        chosen = chosen.where(jobs.c.id.in_(list(filter(is_storable, job_ids))))
    fresh = chosen.values(state=JobState.QUEUED, attempts=0, due_at=now, ended_at=None, failure=None)
    return list(connection.scalars(fresh.returning(jobs.c.id)))
