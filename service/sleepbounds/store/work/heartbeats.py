"""The workers' heartbeats."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from sleepbounds.store.schema import workers

DEAD_AFTER = timedelta(seconds=10)


def _is_recent(now: datetime) -> ColumnElement[bool]:
    """A heartbeat in the future predates a step back of the clock, so its worker may have died since."""
    return workers.c.seen_at.between(now - DEAD_AFTER, now + DEAD_AFTER)


def report(connection: Connection, host: str, pid: int, now: datetime) -> None:
    remove(connection, host, pid)
    connection.execute(insert(workers), {"host": host, "pid": pid, "seen_at": now})


def remove(connection: Connection, host: str, pid: int) -> None:
    connection.execute(delete(workers).where(workers.c.host == host, workers.c.pid == pid))


def forget_silent(connection: Connection, now: datetime) -> None:
    connection.execute(delete(workers).where(~_is_recent(now)))


def hosts_seen(connection: Connection, now: datetime) -> list[str]:
    """The host of each worker that has reported."""
    return list(connection.scalars(select(workers.c.host).where(_is_recent(now))))
