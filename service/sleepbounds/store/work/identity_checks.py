"""For each study, whether the EHR has been asked who its latest result's patient is, and the answer."""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from sleepbounds.store.schema import identity_checks as checks
from sleepbounds.store.schema import studies

IS_UNCHECKED = exists().where(
    checks.c.study_id == studies.c.id, checks.c.due_at.is_not(None), checks.c.addressee.is_(None)
)

_IS_LIVE = exists().where(studies.c.id == checks.c.study_id, studies.c.retired_at.is_(None))


class DueCheck(NamedTuple):
    report_id: str
    attempts: int


def ask(
    connection: Connection, study_id: str, report_id: str, now: datetime, *, as_before: bool = False
) -> None:
    """With `as_before`, CDS cards keep using the last answer meanwhile. The caller holds `Lock.CHAIN`."""
    last = connection.scalar(
        delete(checks).where(checks.c.study_id == study_id).returning(checks.c.addressee)
    )
    due = insert(checks).values(study_id=study_id, report_id=report_id, due_at=now, attempts=0)
    connection.execute(due.values(addressee=last if as_before else None))


def ask_again(connection: Connection, study_id: str, now: datetime) -> None:
    """Repeat a study's check. CDS cards keep using the last answer meanwhile."""
    connection.execute(update(checks).where(checks.c.study_id == study_id).values(due_at=now, attempts=0))


def next_due(connection: Connection, now: datetime) -> DueCheck | None:
    due = select(*checks.c[DueCheck._fields]).where(checks.c.due_at <= now, _IS_LIVE)
    row = connection.execute(due.order_by(checks.c.due_at).limit(1)).first()
    return DueCheck(*row) if row else None


def count_waiting(connection: Connection) -> int:
    waiting = select(func.count()).select_from(checks).where(checks.c.due_at.is_not(None), _IS_LIVE)
    return connection.execute(waiting).scalar_one()


def addressee(connection: Connection, study_id: str, report_id: str) -> str | None:
    this = (checks.c.study_id == study_id) & (checks.c.report_id == report_id)
    found: str | None = connection.scalar(select(checks.c.addressee).where(this, checks.c.due_at.is_(None)))
    return found


def answer(connection: Connection, study_id: str, report_id: str, addressee: str | None) -> None:
    this = (checks.c.study_id == study_id) & (checks.c.report_id == report_id)
    connection.execute(update(checks).where(this).values(due_at=None, addressee=addressee))


def postpone(connection: Connection, check: DueCheck, now: datetime, wait: timedelta) -> None:
    this = (checks.c.report_id == check.report_id) & checks.c.due_at.is_not(None)
    later = update(checks).where(this).values(due_at=now + wait, postponed_at=now)
    connection.execute(later.values(attempts=check.attempts + 1))
