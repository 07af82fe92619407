"""A limit on what callers with no valid token can make the service write."""

import threading
from collections import Counter
from datetime import datetime, timedelta
from typing import NamedTuple

WINDOW = timedelta(minutes=1)
MAX_IN_WINDOW = 60
MAX_FROM_ONE_ADDRESS = 20


class Overflow(NamedTuple):
    refusals: int
    since: datetime


class RefusalLimit:
    """Lets a few refusals a minute be logged one by one, and counts the rest. Each process has its own."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._since: datetime | None = None
        self._logged: Counter[str | None] = Counter()
        self._counted = 0

    def admits(self, address: str | None, now: datetime) -> bool:
        with self._lock:
            self._since = self._since or now
            if self._logged.total() < MAX_IN_WINDOW and self._logged[address] < MAX_FROM_ONE_ADDRESS:
                self._logged[address] += 1
                return True
            self._counted += 1
            return False

    def end_window(self, now: datetime, after: timedelta = WINDOW) -> Overflow | None:
        """If the window is that old, start a new one and return the refusals that were not logged."""
        with self._lock:
            if self._since is None or abs(now - self._since) < after:
                return None
            overflow = Overflow(self._counted, self._since)
            self._since, self._logged, self._counted = None, Counter(), 0
        return overflow if overflow.refusals else None
