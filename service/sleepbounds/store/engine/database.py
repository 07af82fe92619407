"""Connections and transactions, alike on SQLite and PostgreSQL."""

import mmap
import os
import re
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from enum import IntEnum
from pathlib import Path
from typing import Any

from filelock import lock_descriptor, unlock_descriptor
from sqlalchemy import URL, Connection, create_engine, event, exc, inspect, text

WAIT_S = 10
RESERVE_BYTES = 16 * 2**20
"""With less room than this, a large study would not fit."""
FULL_FOR_S = 15
"""How long the disk counts as full after a write fails. Small writes may still succeed on a full disk."""

SQLITE_SESSION = ("PRAGMA synchronous = FULL", "PRAGMA fullfsync = ON", "PRAGMA foreign_keys = ON")
POSTGRESQL_SESSION = (
    "SET TIME ZONE 'UTC'",
    f"SET lock_timeout = '{WAIT_S}s'",
    # No query here runs long enough to repay compiling it.
    "SET jit = off",
    # A frozen process must not keep a lock from all the others.
    "SET idle_in_transaction_session_timeout = '30s'",
    # A server tuned for speed would confirm a commit that a crash can still lose.
    "SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'",
)


class UnavailableError(Exception):
    """The database is down, busy, barred, damaged or full. The text is the driver's, with no row's values."""


class Lock(IntEnum):
    """Transactions that name the same lock run one at a time. The values are PostgreSQL advisory keys."""

    SCHEMA = 0x51B0_0001
    INTAKE = 0x51B0_0002
    """Held to decide what a submission is: a duplicate, a revision, a conflict or one too many."""
    CHAIN = 0x51B0_0003
    """Held to read the chain's head and add to it."""
    SWEEP = 0x51B0_0004
    ACCESS_LOG = 0x51B0_0020
    """Shared by all who add events. Whoever has it alone knows that no event is still to commit."""
    UPLOADS = 0x51B0_0040
    """Held to change what is kept of uploads."""
    OUTBOX = 0x51B0_0010
    """Held to choose the next delivery."""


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


def _is_the_statements_fault(error: exc.DBAPIError) -> bool:
    """Waiting will not cure such an error, so it counts against a job's attempts."""
    sqlstate = getattr(error.orig, "sqlstate", None) or ""
    if sqlstate == "42501":  # the role lacks a grant
        return False
    is_over_a_limit = sqlstate.startswith("54")  # such as a value too long for its index
    return is_over_a_limit or isinstance(error, exc.IntegrityError | exc.DataError | exc.ProgrammingError)


def _found_no_room(error: BaseException | None) -> bool:
    """A quota or a limit on file size shows as an I/O error."""
    if isinstance(error, sqlite3.OperationalError):
        return getattr(error, "sqlite_errorcode", None) in (
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR_WRITE,
            sqlite3.SQLITE_IOERR_SHMSIZE,
        )
    return getattr(error, "sqlstate", None) in ("53100", "58030")  # disk_full, io_error


class _WriterLock:
    """Keeps SQLite's writers apart, since its own lock does not cover the checkpoint after a commit.

    Up to 3.51.2, a write during a checkpoint can corrupt the file: https://sqlite.org/wal.html#walresetbug
    """

    def __init__(self, lock_path: str) -> None:
        self._among_threads = threading.Lock()  # hands over at once, where the file is polled
        self._path = lock_path

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._among_threads, ExitStack() as stack:
            try:
                file = os.open(self._path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o600)
                stack.callback(os.close, file)
                _wait_for_lock(file)
            except OSError as error:
                raise UnavailableError(f"its lock file cannot be opened: {error.strerror}") from None
            stack.callback(unlock_descriptor, file)
            yield


def _wait_for_lock(file: int) -> None:
    """A `FileLock` does the same, but its bookkeeping costs as much as a small transaction."""
    deadline = time.monotonic() + WAIT_S
    while not lock_descriptor(file, blocking=False):
        if time.monotonic() > deadline:
            raise UnavailableError("database is locked")
        time.sleep(0.002)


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
        if not self.is_sqlite:
            from sleepbounds.store.engine.liveness import Connector  # psycopg is slow to import

            event.listen(self.engine, "do_connect", Connector().connect)
        event.listen(self.engine, "connect", self._start_session)
        self._writer_lock = _WriterLock(f"{url.database}-lock").take if self.is_sqlite else nullcontext
        # In shared memory, so that all of gunicorn's processes give one answer.
        self._full_until = memoryview(mmap.mmap(-1, 8)).cast("d")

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
        except exc.DBAPIError as error:
            if _is_the_statements_fault(error):
                raise
            if _found_no_room(error.orig):
                self._full_until[0] = time.monotonic() + FULL_FOR_S
            raise UnavailableError(str(error.orig).partition("\n")[0]) from None
        except exc.TimeoutError:
            raise UnavailableError("every connection is busy") from None

    @contextmanager
    def writing(self, *locks: Lock) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends, and rolled back if it raises."""
        with self._writer_lock(), self.reading() as connection:
            connection.exec_driver_sql(self._begin(locks))
            yield connection
            connection.commit()

    def _begin(self, locks: tuple[Lock, ...]) -> str:
        if self.is_sqlite:
            return "BEGIN IMMEDIATE"  # one writer at a time, which is every lock at once
        taken = "".join(f"; SELECT pg_advisory_xact_lock({lock:d})" for lock in sorted(locks))
        return "BEGIN ISOLATION LEVEL READ COMMITTED" + taken

    def scrub(self) -> bool:
        """Clear deleted rows out of the files. False if a reader keeps SQLite's journal from being emptied.

        `secure_delete` would miss the copies that earlier changes left in free space, so SQLite's file is
        written afresh. PostgreSQL's statistics hold samples of rows, so they are gathered again.
        """
        with self._writer_lock(), self.reading() as connection:
            connection.exec_driver_sql("VACUUM" if self.is_sqlite else "VACUUM ANALYZE")
            return not (self.is_sqlite and connection.scalar(text("PRAGMA wal_checkpoint(TRUNCATE)")))

    def schema_revision(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
            return revision

    def free_bytes(self) -> int | None:
        """The room on a SQLite database's disk. PostgreSQL does not tell."""
        if not self.is_sqlite:
            return None
        return shutil.disk_usage(Path(str(self.engine.url.database)).parent).free

    def is_full(self) -> bool:
        free = self.free_bytes()
        return time.monotonic() < self._full_until[0] or (free is not None and free < RESERVE_BYTES)

    def is_read_only(self) -> bool:
        """True for a standby, which the address may point at after a failover."""
        with self.reading() as connection:
            return not self.is_sqlite and connection.scalar(text("SHOW transaction_read_only")) == "on"

    def close(self) -> None:
        self.engine.dispose()


def is_storable(text: str) -> bool:
    """PostgreSQL takes no NUL, and UTF-8 no lone surrogate."""
    return not re.search("[\0\ud800-\udfff]", text)
