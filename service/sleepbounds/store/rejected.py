"""HL7 messages that were answered with an error. A sender seldom resends those, so they are kept."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from sleepbounds.store.contents import Content, inflate
from sleepbounds.store.schema import rejected_messages as table


class Rejected(NamedTuple):
    id: str
    """The start of the message's digest, so that a resend is kept once."""
    received_at: datetime
    caller: str
    control_id: str
    about: str | None = None
    """A digest of the patient and the study as the sender wrote them."""
    reason: str = ""
    superseded: bool = False
    """A later message about the same study was taken, which this one must not replace."""


_ROWS = select(*table.c[Rejected._fields])


def keep(connection: Connection, message: Rejected, content: Content, most: int) -> bool:
    """Store the message, unless `most` are kept already. The caller holds `Lock.INTAKE`."""
    resent = update(table).where(table.c.id == message.id).values(reason=message.reason)
    if connection.execute(resent).rowcount:
        return True
    if connection.execute(select(func.count()).select_from(table)).scalar_one() >= most:
        return False
    connection.execute(insert(table), message._asdict() | {"deflated": content.deflated})
    return True


def every(connection: Connection) -> list[Rejected]:
    return [Rejected(*row) for row in connection.execute(_ROWS.order_by(table.c.received_at, table.c.id))]


def find(connection: Connection, message_id: str) -> tuple[Rejected, bytes] | None:
    row = connection.execute(_ROWS.add_columns(table.c.deflated).where(table.c.id == message_id)).first()
    return (Rejected(*row[:-1]), inflate(row.deflated)) if row else None


def remove(connection: Connection, message_id: str) -> None:
    connection.execute(delete(table).where(table.c.id == message_id))


def supersede(connection: Connection, about: str, received_by: datetime) -> None:
    earlier = update(table).where(table.c.about == about, table.c.received_at <= received_by)
    connection.execute(earlier.values(superseded=True))
