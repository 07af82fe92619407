"""Wakes whoever waits for a job as soon as it ends.

This is only a hint: a waiter reads the job row when woken, and now and then without being woken.
Between processes the hint travels by PostgreSQL's NOTIFY.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, bindparam, exc, func, select

from sleepbounds.store.engine.database import Database, Lock

CHANNEL = "sleepbounds_job_ended"
LISTEN_S = 1.0

_NOTIFY = select(func.pg_notify(CHANNEL, bindparam("job_id")))


class JobNotifications:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiters: dict[str, list[threading.Event]] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._listener: threading.Thread | None = None

    @contextmanager
    def ending(self, job_id: str, *locks: Lock) -> Iterator[Connection]:
        """The transaction that ends a job. Its waiters are woken once it is committed."""
        with self._database.writing(*locks) as connection:
            yield connection
            if not self._database.is_sqlite:
                connection.execute(_NOTIFY, {"job_id": job_id})
        self._wake(job_id)

    @contextmanager
    def watch(self, job_id: str) -> Iterator[threading.Event]:
        woken = threading.Event()
        with self._lock:
            self._waiters.setdefault(job_id, []).append(woken)
            if self._listener is None and not self._database.is_sqlite:
                self._listener = threading.Thread(
                    target=self._keep_listening, name="job-notifications", daemon=True
                )
                self._listener.start()
        try:
            yield woken
        finally:
            with self._lock:
                self._waiters[job_id].remove(woken)
                if not self._waiters[job_id]:
                    del self._waiters[job_id]

    @property
    def closed(self) -> bool:
        return self._closed.is_set()

    def close(self) -> None:
        """Wake every waiter, and stop listening."""
        self._closed.set()
        self._wake(*self._waiters)

    def _wake(self, *job_ids: str) -> None:
        with self._lock:
            for job_id in job_ids:
                for woken in self._waiters.get(job_id, ()):
                    woken.set()

    def _keep_listening(self) -> None:
        while not self._closed.is_set():
            with suppress(exc.SQLAlchemyError, self._database.engine.dialect.loaded_dbapi.Error):
                self._listen()
            self._closed.wait(LISTEN_S)

    def _listen(self) -> None:
        pooled = self._database.engine.raw_connection()
        driver = pooled.driver_connection
        assert driver is not None
        pooled.detach()
        with driver:
            driver.execute(f"LISTEN {CHANNEL}")
            self._wake(*self._waiters)  # their jobs may have ended while nobody listened
            while not self._closed.is_set():
                for notice in driver.notifies(timeout=LISTEN_S):
                    self._wake(notice.payload)
