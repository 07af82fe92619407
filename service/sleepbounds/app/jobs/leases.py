"""Keeping a lease alive while its work is done, so that it runs out soon after its holder dies."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from sleepbounds.store import Database, UnavailableError

RENEW_EVERY_S = 1.5

Renewal = Callable[[Connection], object]


class Leases:
    """One thread renews all that are held. A thread for each would slow every short job."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._held: list[Renewal] = []
        self._lock = threading.Lock()
        self._keeper: threading.Thread | None = None

    @contextmanager
    def renewing(self, renew: Renewal) -> Iterator[None]:
        with self._lock:
            self._held.append(renew)
            if not (self._keeper and self._keeper.is_alive()):
                self._keeper = threading.Thread(target=self._keep, name="leases", daemon=True)
                self._keeper.start()
        try:
            yield
        finally:
            with self._lock:
                self._held.remove(renew)

    def _keep(self) -> None:
        while True:
            time.sleep(RENEW_EVERY_S)
            with self._lock:
                if not (held := list(self._held)):
                    self._keeper = None
                    return
            with suppress(UnavailableError), self._database.writing() as connection:
                for renew in held:
                    renew(connection)
