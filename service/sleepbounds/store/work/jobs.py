"""Job rows. Every change of state is one conditional UPDATE, so two processes never both make it.

queued ── claim ──> running ── end ──> done or failed
   ^                   │
   └── lease expires ──┘
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct, structs
from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from sleepbounds.analysis import Options
from sleepbounds.store.schema import analyses, jobs


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"


class Job(Struct, frozen=True):
    """One accepted submission, which is also one revision of its study."""

    id: str
    study_id: str
    revision: int
    study_digest: str
    issued: datetime | None
    preliminary: bool
    caller: str
    received_at: datetime
    media_type: str
    submission: str
    fetched: str | None
    basis: str
    options: str
    deliver: bool
    due_at: datetime | None
    state: JobState = JobState.QUEUED
    attempts: int = 0
    lease: str | None = None
    ended_at: datetime | None = None
    failure: str | None = None
    """Why the last attempt failed. It never holds patient data."""
    submitted_digest: str | None = None
    """The digest of the study without its fetched facts. None where that equals `study_digest`."""
    scoring_digest: str | None = None
    """The digest of the recordings and accession number as sent. None for amendments and in 0.1.0."""

    @property
    def has_ended(self) -> bool:
        return self.ended_at is not None

    @property
    def chosen(self) -> Options:
        return msgspec.json.decode(self.options, type=Options)


class Backlog(NamedTuple):
    size: int
    oldest_received_at: datetime | None


_COLUMNS = jobs.c[Job.__struct_fields__]
_THIS = jobs.c.id == bindparam("job_id")
# A range, since PostgreSQL reads the whole table for IS NOT NULL until it has statistics, as after an import.
UNFINISHED = jobs.c.due_at.between(datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC))
_QUEUED = jobs.c.state == JobState.QUEUED.value
_DUE = jobs.c.due_at <= bindparam("now")
_EXPIRED = _DUE & (jobs.c.state == JobState.RUNNING.value)

_ADD = insert(jobs)
_FIND = select(*_COLUMNS).where(_THIS)
_OF_STUDY = select(*_COLUMNS).where(jobs.c.study_id == bindparam("study_id")).order_by(jobs.c.revision)
_WITH_SUBMISSION = (
    select(*_COLUMNS)
    .where(jobs.c.submission == bindparam("submission"))
    .order_by(jobs.c.received_at, jobs.c.revision)
)
_COUNT = select(func.count()).select_from(jobs).where(UNFINISHED)
_BACKLOG = _COUNT.add_columns(func.min(jobs.c.received_at))
_CLAIM = (
    update(jobs)
    .where(_THIS, _QUEUED)
    .values(state=JobState.RUNNING.value, attempts=jobs.c.attempts + 1)
    .returning(*_COLUMNS)
)
_CHANGE_HELD = update(jobs).where(_THIS, jobs.c.lease == bindparam("held"))


def _job(row: Row[Any]) -> Job:
    values: Sequence[Any] = row
    return structs.replace(Job(*values), state=JobState(row.state))


def add(connection: Connection, job: Job) -> None:
    connection.execute(_ADD, structs.asdict(job))


def find(connection: Connection, job_id: str) -> Job | None:
    row = connection.execute(_FIND, {"job_id": job_id}).first()
    return _job(row) if row else None


def of_study(connection: Connection, study_id: str) -> list[Job]:
    return [_job(row) for row in connection.execute(_OF_STUDY, {"study_id": study_id})]


def with_submission(connection: Connection, digest: str) -> list[Job]:
    return [_job(row) for row in connection.execute(_WITH_SUBMISSION, {"submission": digest})]


def count_unfinished(connection: Connection) -> int:
    return connection.execute(_COUNT).scalar_one()


def count_queued(connection: Connection) -> int:
    return connection.execute(_COUNT.where(_QUEUED)).scalar_one()


def count_failing(connection: Connection) -> int:
    has_failed = jobs.c.failure.is_not(None) | (jobs.c.attempts > 1)
    return connection.execute(_COUNT.where(has_failed)).scalar_one()


def durations_s(connection: Connection, since: datetime, limit: int) -> list[float]:
    """From acceptance to result, for those of the last `limit` results that came after `since`."""
    last = select(analyses.c.id).order_by(analyses.c.record_number.desc()).limit(limit)
    times = select(jobs.c.received_at, jobs.c.ended_at).where(jobs.c.id.in_(last), jobs.c.ended_at > since)
    return [max((ended - received).total_seconds(), 0.0) for received, ended in connection.execute(times)]


def longest_queued(connection: Connection) -> str | None:
    longest = select(jobs.c.id).where(UNFINISHED, _QUEUED).order_by(jobs.c.due_at).limit(1)
    job_id: str | None = connection.scalar(longest)
    return job_id


def backlog(connection: Connection) -> Backlog:
    return Backlog(*connection.execute(_BACKLOG).one())


def claim(connection: Connection, job_id: str, lease: str, until: datetime) -> Job | None:
    """Take a queued job. None means that it is taken, ended or unknown."""
    row = connection.execute(_CLAIM, {"job_id": job_id, "lease": lease, "due_at": until}).first()
    return _job(row) if row else None


def _change_held(connection: Connection, job: Job, **values: object) -> bool:
    return connection.execute(_CHANGE_HELD, {"job_id": job.id, "held": job.lease, **values}).rowcount == 1


def renew(connection: Connection, job: Job, until: datetime) -> bool:
    return _change_held(connection, job, due_at=until)


def give_up(connection: Connection, job: Job, now: datetime, failure: str, attempts: int) -> None:
    """End the lease now, which leaves the job to the sweeper."""
    _change_held(connection, job, lease=None, due_at=now, failure=failure, attempts=attempts)


def finish(connection: Connection, job: Job, now: datetime) -> bool:
    """Mark the job done, if its lease is still held."""
    return _change_held(
        connection, job, state=JobState.DONE, lease=None, due_at=None, ended_at=now, failure=None
    )


def allow_delivery(connection: Connection, job_id: str) -> None:
    connection.execute(update(jobs).where(_THIS).values(deliver=True), {"job_id": job_id})


def fail_unfinished(connection: Connection, study_id: str, now: datetime, failure: str) -> None:
    """End a study's jobs, whoever holds them. The caller holds `Lock.CHAIN`, so none is about to finish."""
    failed = update(jobs).where(jobs.c.study_id == study_id, UNFINISHED)
    connection.execute(
        failed.values(state=JobState.FAILED, lease=None, due_at=None, ended_at=now, failure=failure)
    )


def park_exhausted(
    connection: Connection, now: datetime, max_attempts: int, default_failure: str
) -> list[str]:
    """Fail the jobs whose last attempt is over. `default_failure` is for those that recorded no reason."""
    parked = (
        update(jobs)
        .where(_EXPIRED, jobs.c.attempts >= max_attempts)
        .values(state=JobState.FAILED, lease=None, due_at=None, ended_at=now)
        .values(failure=func.coalesce(jobs.c.failure, default_failure))
    )
    return list(connection.scalars(parked.returning(jobs.c.id), {"now": now}))


def requeue_expired(connection: Connection, now: datetime, due_at: datetime) -> list[str]:
    requeued = update(jobs).where(_EXPIRED).values(state=JobState.QUEUED, lease=None, due_at=due_at)
    return list(connection.scalars(requeued.returning(jobs.c.id), {"now": now}))


def postpone_overdue(connection: Connection, now: datetime, due_at: datetime, limit: int) -> list[str]:
    """Pick the queued jobs that have waited longest since they were last sent."""
    longest = select(jobs.c.id).where(_DUE, _QUEUED).order_by(jobs.c.due_at).limit(limit)
    postponed = update(jobs).where(jobs.c.id.in_(longest), _DUE, _QUEUED).values(due_at=due_at)
    return list(connection.scalars(postponed.returning(jobs.c.id), {"now": now}))
