"""The outbox: one row for each result or withdrawal, and each route that it goes by.

pending ──> sent          A row waits while an earlier one of its lane is unfinished or in flight.
  │  ^
  v  │ resend
parked ──> cancelled      By a withdrawal, a person, or a revision with the right facts.
"""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    bindparam,
    case,
    exists,
    func,
    insert,
    literal,
    select,
    update,
)

from sleepbounds.store.schema import analyses, deliveries, jobs, studies

_KNOWN_BY_ACCESSION = "hl7"


class DeliveryState(StrEnum):
    PENDING = "pending"
    PARKED = "parked"
    SENT = "sent"
    CANCELLED = "cancelled"


class Delivery(NamedTuple):
    id: int
    study_id: str
    report_id: str
    is_withdrawal: bool
    route: str
    lane: str
    state: DeliveryState
    created_at: datetime
    attempts: int
    due_at: datetime | None
    lease: str | None
    written: bool
    """An attempt got as far as writing, so the destination may have it."""
    receipt: str | None
    reason: str | None
    """Why the last attempt failed. It never holds patient data."""
    addressee: str | None = None
    """The patient and chart that it was written to, as JSON."""


class Counts(NamedTuple):
    pending: int
    parked: int
    oldest_created_at: datetime


_COLUMNS = deliveries.c[Delivery._fields]
_UNFINISHED = deliveries.c.ended_at.is_(None)
_PENDING = deliveries.c.state == DeliveryState.PENDING.value
_AWAITS_SEAL = _PENDING & deliveries.c.due_at.is_(None)
_before = deliveries.alias("earlier")
_READY = (
    _PENDING
    & (deliveries.c.due_at <= bindparam("now"))
    & ~exists().where(
        _before.c.lane == deliveries.c.lane,
        _before.c.id <= deliveries.c.id,
        (_before.c.leased_until > bindparam("now"))
        | (_before.c.ended_at.is_(None) & (_before.c.id < deliveries.c.id)),
    )
)
_NEXT = (
    select(deliveries.c.id)
    .where(deliveries.c.route == bindparam("wanted"), deliveries.c.due_at.is_not(None), _READY)
    .order_by(deliveries.c.due_at)
    .limit(1)
)
_DELIVERABLE = (
    select(analyses.c.id, studies.c.key)
    .join_from(studies, analyses, analyses.c.record_number == studies.c.current_record)
    .join(jobs, jobs.c.id == analyses.c.id)
    .where(studies.c.id == bindparam("study_id"), jobs.c.deliver, ~jobs.c.preliminary)
)
_ALL = select(*_COLUMNS).order_by(deliveries.c.id)


def _delivery(row: Row[Any]) -> Delivery:
    return Delivery._make(row)._replace(state=DeliveryState(row.state))


def _where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Delivery]:
    return [_delivery(row) for row in connection.execute(_ALL.where(*conditions))]


def _add(connection: Connection, **values: object) -> None:
    connection.execute(
        insert(deliveries), {"state": DeliveryState.PENDING, "attempts": 0, "written": False, **values}
    )


def of_study(connection: Connection, study_id: str) -> list[Delivery]:
    return _where(connection, deliveries.c.study_id == study_id)


def unfinished(connection: Connection) -> list[Delivery]:
    return _where(connection, _UNFINISHED)


def latest(connection: Connection, limit: int) -> list[Delivery]:
    rows = connection.execute(select(*_COLUMNS).order_by(deliveries.c.id.desc()).limit(limit)).all()
    return [_delivery(row) for row in reversed(rows)]


def counts(connection: Connection) -> dict[str, Counts]:
    """The counts of each route that has unfinished deliveries. It reads no other rows."""
    tally = (func.count().filter(_PENDING), func.count().filter(~_PENDING), func.min(deliveries.c.created_at))
    rows = connection.execute(
        select(deliveries.c.route, *tally).where(_UNFINISHED).group_by(deliveries.c.route)
    )
    return {row.route: Counts(*row[1:]) for row in rows}


def add_current(
    connection: Connection, study_id: str, routes: Iterable[str], now: datetime, *, again: bool = False
) -> None:
    """Queue the study's current result, if it is to be sent and is new. The caller holds `Lock.CHAIN`."""
    current = connection.execute(_DELIVERABLE, {"study_id": study_id}).first()
    if current is None:
        return
    last = {each.route: each.report_id for each in of_study(connection, study_id)}
    common = {"study_id": study_id, "report_id": current.id, "created_at": now, "due_at": now}
    for route in routes:
        # A refiled study reuses the withdrawn one's accession number. Send the withdrawal first, or the
        # receiver would cancel the new result.
        lane = f"{route} {current.key if route == _KNOWN_BY_ACCESSION else study_id}"
        if again or last.get(route) != current.id:
            _add(connection, **common, is_withdrawal=False, route=route, lane=lane)


def add_withdrawal(connection: Connection, study_id: str, now: datetime) -> None:
    """Cancel unsent results, and queue a withdrawal of any sent. It waits for `release_withdrawal`."""
    _cancel(connection, deliveries.c.study_id == study_id, now, "the study was withdrawn")
    last = {each.route: each for each in of_study(connection, study_id) if each.written}
    for route, sent in last.items():
        common = {"study_id": study_id, "report_id": sent.report_id, "created_at": now}
        _add(connection, **common, is_withdrawal=True, route=route, lane=sent.lane, addressee=sent.addressee)


def release_withdrawal(connection: Connection, study_id: str, now: datetime) -> None:
    """Make a withdrawal's deliveries due. Call this in the transaction that seals it."""
    connection.execute(
        update(deliveries).where(deliveries.c.study_id == study_id, _PENDING).values(due_at=now)
    )


def next_ready(connection: Connection, route: str, now: datetime) -> int | None:
    found: int | None = connection.scalar(_NEXT, {"wanted": route, "now": now})
    return found


def claim(connection: Connection, route: str, lease: str, now: datetime, until: datetime) -> Delivery | None:
    """Lease the delivery that has been due longest. The caller holds `Lock.OUTBOX`."""
    claimed = update(deliveries).where(deliveries.c.id == next_ready(connection, route, now), _PENDING)
    claimed = claimed.values(lease=lease, leased_until=until, attempts=deliveries.c.attempts + 1)
    row = connection.execute(claimed.returning(*_COLUMNS)).first()
    return _delivery(row) if row else None


def _change_held(
    connection: Connection, held: Delivery, *conditions: ColumnElement[bool], **values: object
) -> bool:
    this = (deliveries.c.id == held.id) & (deliveries.c.lease == held.lease)
    return connection.execute(update(deliveries).where(this, *conditions).values(**values)).rowcount == 1


def renew(connection: Connection, held: Delivery, until: datetime) -> None:
    _change_held(connection, held, leased_until=until)


def mark_written(connection: Connection, held: Delivery, addressee: str) -> bool:
    """False if it was cancelled or its lease was lost, and then nothing may be written."""
    return _change_held(connection, held, _PENDING, written=True, addressee=addressee)


def finish(connection: Connection, held: Delivery, now: datetime, receipt: str | None) -> None:
    done = {"state": DeliveryState.SENT, "ended_at": now, "due_at": None, "receipt": receipt, "reason": None}
    _change_held(connection, held, lease=None, leased_until=None, **done)


def fail(
    connection: Connection, held: Delivery, reason: str, now: datetime, retry_at: datetime | None
) -> None:
    """With no `retry_at` it is parked. One that was cancelled in flight stays cancelled."""
    state = DeliveryState.PENDING if retry_at else DeliveryState.PARKED
    _change_held(connection, held, _PENDING, state=state, due_at=retry_at, postponed_at=now, reason=reason)
    _change_held(connection, held, lease=None, leased_until=None)


def resend(connection: Connection, delivery_id: int, now: datetime) -> bool:
    """Make an unfinished delivery due, with its attempts counted afresh. An unsealed one still waits."""
    again = update(deliveries).where(deliveries.c.id == delivery_id, _UNFINISHED)
    due_at = case((_AWAITS_SEAL, None), else_=literal(now, deliveries.c.due_at.type))
    fresh = again.values(state=DeliveryState.PENDING, due_at=due_at, postponed_at=None, attempts=0)
    return connection.execute(fresh).rowcount == 1


def cancel(connection: Connection, delivery_id: int, now: datetime) -> bool:
    return _cancel(connection, deliveries.c.id == delivery_id, now, "cancelled by hand") == 1


def cancel_result(connection: Connection, study_id: str, report_id: str, now: datetime) -> None:
    this = (deliveries.c.study_id == study_id) & (deliveries.c.report_id == report_id)
    _cancel(connection, this & ~deliveries.c.is_withdrawal, now, "a later revision goes in its place")


def _cancel(connection: Connection, which: ColumnElement[bool], now: datetime, reason: str) -> int:
    ended = {"state": DeliveryState.CANCELLED, "ended_at": now, "due_at": None, "reason": reason}
    return connection.execute(update(deliveries).where(which, _UNFINISHED).values(**ended)).rowcount
