"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import IntEnum
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event, exc, inspect, text

WAIT_S = 10

SQLITE_SESSION = ("PRAGMA synchronous = FULL", "PRAGMA foreign_keys = ON")
POSTGRESQL_SESSION = (
    "SET TIME ZONE 'UTC'",
    f"SET lock_timeout = '{WAIT_S}s'",
    # A frozen process must not keep a lock from all the others.
    "SET idle_in_transaction_session_timeout = '30s'",
)


class UnavailableError(Exception):
    """The database is down, busy, damaged or full. The text is the driver's, and holds no row's values."""


class Lock(IntEnum):
    """Transactions that name the same lock run one at a time. The values are PostgreSQL advisory keys."""

    SCHEMA = 0x51B0_0001
    INTAKE = 0x51B0_0002
    """Held to decide what a submission is: a duplicate, a revision, a conflict or one too many."""
    CHAIN = 0x51B0_0003
    """Held to read the chain's head and add to it."""
    SWEEP = 0x51B0_0004


def _enter_wal_mode(connection: sqlite3.Connection) -> None:
    """When two processes open a new file together, SQLite fails one of them here without waiting."""
    deadline = time.monotonic() + WAIT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # With autocommit a lone statement is one round trip; `writing` begins transactions itself.
        self.engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=10,
            max_overflow=0,
            pool_timeout=WAIT_S,
            pool_use_lifo=True,
            connect_args={"timeout": WAIT_S}
            if self.is_sqlite
            else {"connect_timeout": 5, "tcp_user_timeout": 2 * WAIT_S * 1000},
        )
        event.listen(self.engine, "connect", self._start_session)
        # SQLite makes a second writer sleep and retry; a lock hands over at once.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()

    def _start_session(self, connection: Any, _record: object) -> None:
        if self.is_sqlite:
            _enter_wal_mode(connection)
        for statement in SQLITE_SESSION if self.is_sqlite else POSTGRESQL_SESSION:
            connection.execute(statement)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection on which each statement sees all that was committed before it."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.IntegrityError, exc.DataError, exc.ProgrammingError):
            raise  # the statement is at fault
        except exc.DBAPIError as error:
            raise UnavailableError(str(error.orig).partition("\n")[0]) from None
        except exc.TimeoutError:
            raise UnavailableError("every connection is busy") from None

    @contextmanager
    def writing(self, *locks: Lock) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, and rolled back if it raises."""
        with self._writer, self.reading() as connection:
            connection.exec_driver_sql(self._begin(locks))
            yield connection
            connection.commit()

    def _begin(self, locks: tuple[Lock, ...]) -> str:
        if self.is_sqlite:
            return "BEGIN IMMEDIATE"  # one writer at a time, which is every lock at once
        taken = "".join(f"; SELECT pg_advisory_xact_lock({lock:d})" for lock in sorted(locks))
        return "BEGIN ISOLATION LEVEL READ COMMITTED" + taken

    def schema_revision(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
            return revision

    def close(self) -> None:
        self.engine.dispose()
