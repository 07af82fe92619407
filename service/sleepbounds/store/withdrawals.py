"""Withdrawals. One takes effect when its row is written, and a worker seals it afterwards."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from sleepbounds.store.acts import is_undone
from sleepbounds.store.schema import withdrawals


class Withdrawal(NamedTuple):
    id: str
    study_id: str
    patient: str
    caller: str
    reason: str
    withdrawn_at: datetime
    last_record: int | None
    """The revision that was current, if any had been sealed."""
    record_number: int | None = None
    """Its own place in the chain, once it is sealed."""


IN_FORCE = ~is_undone(withdrawals.c.id)

_ALL = select(*withdrawals.c[Withdrawal._fields])
_OF_STUDY = _ALL.where(withdrawals.c.study_id == bindparam("study_id"), IN_FORCE)
_OF_PATIENT = _ALL.where(
    (withdrawals.c.patient == bindparam("key")) | (withdrawals.c.patient == bindparam("former_key")), IN_FORCE
).order_by(withdrawals.c.withdrawn_at)
_UNSEALED = _ALL.where(withdrawals.c.record_number.is_(None)).order_by(withdrawals.c.withdrawn_at)


def add(connection: Connection, withdrawal: Withdrawal) -> None:
    connection.execute(insert(withdrawals), withdrawal._asdict())


def of_study(connection: Connection, study_id: str) -> Withdrawal | None:
    row = connection.execute(_OF_STUDY, {"study_id": study_id}).first()
    return Withdrawal(*row) if row else None


def of_patient(connection: Connection, key: str, former_key: str | None = None) -> list[Withdrawal]:
    rows = connection.execute(_OF_PATIENT, {"key": key, "former_key": former_key})
    return [Withdrawal(*row) for row in rows]


def ever_of_study(connection: Connection, study_id: str) -> list[Withdrawal]:
    """Includes withdrawals that were undone."""
    return [Withdrawal(*row) for row in connection.execute(_ALL.where(withdrawals.c.study_id == study_id))]


def with_reason(connection: Connection, reason: str) -> Withdrawal | None:
    row = connection.execute(_ALL.where(withdrawals.c.reason == reason)).first()
    return Withdrawal(*row) if row else None


def unsealed(connection: Connection) -> list[Withdrawal]:
    return [Withdrawal(*row) for row in connection.execute(_UNSEALED)]


def mark_sealed(connection: Connection, withdrawal_id: str, record_number: int) -> None:
    sealed = update(withdrawals).where(withdrawals.c.id == withdrawal_id).values(record_number=record_number)
    connection.execute(sealed)
