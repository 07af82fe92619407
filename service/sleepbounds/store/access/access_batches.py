"""The access log as it is sealed: the digest of each event, and how far the batches reach."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from sqlalchemy import Connection, func, insert, select

from sleepbounds.record import digest_of
from sleepbounds.store.engine.inspection import Values, pages
from sleepbounds.store.schema import access_batches, accesses

_SEALED = select(access_batches.c.last_event).order_by(access_batches.c.record_number.desc()).limit(1)


def last_event(connection: Connection) -> int:
    return connection.scalar(select(func.max(accesses.c.number))) or 0


def last_sealed(connection: Connection, before_record: int | None = None) -> int:
    earlier = [] if before_record is None else [access_batches.c.record_number < before_record]
    number = connection.scalar(_SEALED.where(*earlier))
    return number if isinstance(number, int) else 0


def count_unsealed(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(accesses.c.number > last_sealed(connection))) or 0


def add(connection: Connection, record_number: int, last: int) -> None:
    connection.execute(insert(access_batches), {"record_number": record_number, "last_event": last})


def digests(connection: Connection, after: int, last: int) -> Iterator[tuple[int, str]]:
    """Each event's number and digest. The first batch also covers any forged row numbered below 1."""
    within = [accesses.c.number <= last, *([accesses.c.number > after] if after else [])]
    for page in pages(connection, tuple(accesses.c), *within):
        yield from ((row[0], _digest(row)) for row in page)


def _digest(row: Values) -> str:
    """Nulls are left out, so that a column which is added later changes no digest."""
    columns = zip(accesses.c.keys(), row, strict=True)
    plain = {name: _plain(value) for name, value in columns if value is not None}
    return digest_of(msgspec.json.encode(plain, order="sorted"))


def _plain(value: object) -> object:
    """A time as SQLite stores it, so that both databases give one digest."""
    return f"{value:%Y-%m-%d %H:%M:%S.%f}" if isinstance(value, datetime) else value
