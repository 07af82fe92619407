"""The access log's append-only rows: adding them, alone or by group commit, and searching them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, insert, or_, select

from sleepbounds.fhir.results.audit_event import INTERACTIONS, OUTCOMES
from sleepbounds.fhir.search.query import PATIENT_PARAMETERS, Search
from sleepbounds.record.access import AccessEvent
from sleepbounds.store.engine.database import Database, Lock, UnavailableError
from sleepbounds.store.patients import by_every_key, is_key_of
from sleepbounds.store.schema import accesses, jobs, studies
from sleepbounds.store.search.matching import Matcher, all_of, coded, count_of, dated, equal_to, rows_after

_ADD = insert(accesses)
_SHARE_LOCK = select(func.pg_advisory_xact_lock_shared(int(Lock.ACCESS_LOG)))
_AGENTS = accesses.c["caller", "subject", "fhir_user", "hook_user"]
_ALL = select(accesses.c.number, *accesses.c[AccessEvent._fields])
_PATIENT_OF_JOB = select(studies.c.patient).join(jobs).where(jobs.c.id == bindparam("job_id"))


def _by_agent(name: Any) -> ColumnElement[bool]:
    return or_(*(equal_to(column)(name) for column in _AGENTS))


_MATCHERS: dict[str, Matcher] = dict.fromkeys(PATIENT_PARAMETERS, partial(is_key_of, accesses.c.patient)) | {
    "date": dated(accesses.c.at),
    "outcome": coded(accesses.c.outcome, OUTCOMES),
    "subtype": coded(accesses.c.interaction, INTERACTIONS),
    "agent": _by_agent,
    "agent:identifier": _by_agent,
    "entity": equal_to(accesses.c.what),
}


def add(connection: Connection, rows: Sequence[AccessEvent]) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(_SHARE_LOCK)
    connection.execute(_ADD, [row._asdict() for row in rows])


def patient_of_job(connection: Connection, job_id: str) -> str | None:
    patient: str | None = connection.scalar(_PATIENT_OF_JOB, {"job_id": job_id})
    return patient


def find(connection: Connection, number: int) -> AccessEvent | None:
    row = connection.execute(_ALL.where(accesses.c.number == number)).first()
    return AccessEvent._make(row[1:]) if row else None


def search(connection: Connection, wanted: Search, limit: int) -> dict[int, AccessEvent]:
    """The matching events by number. The cursor is the number at which the page before ended."""
    after = [int(wanted.cursor)] if wanted.cursor else None
    rows = rows_after(
        connection, _matching(connection, wanted), [accesses.c.number], after, wanted.sort != "date", limit
    )
    return {row.number: AccessEvent._make(row[1:]) for row in rows}


def count(connection: Connection, wanted: Search) -> int:
    return count_of(connection, _matching(connection, wanted))


def _matching(connection: Connection, wanted: Search) -> Select[Any]:
    return _ALL.where(all_of(by_every_key(connection, wanted).criteria, _MATCHERS))


@dataclass
class _Group:
    entries: list[AccessEvent] = field(default_factory=list)
    is_stored: bool = False


class GroupCommit:
    """Stores events that arrive together in one transaction.

    They share one wait for the disk, and only one of them at a time competes with the submissions.
    """

    def __init__(self) -> None:
        self._joining, self._writing = threading.Lock(), threading.Lock()
        self._open = _Group()

    def store(self, database: Database, entries: Sequence[AccessEvent]) -> None:
        """Returns once the entries are on disk. The first thread to get the lock writes its whole group."""
        with self._joining:
            group = self._open
            group.entries += entries
        with self._writing:
            if group is self._open:
                with self._joining:
                    self._open = _Group()
                with database.writing() as connection:
                    add(connection, group.entries)
                group.is_stored = True
        if not group.is_stored:
            raise UnavailableError("the access log could not be written")
