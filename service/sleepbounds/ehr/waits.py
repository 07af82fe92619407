"""A span of time that is kept in memory, such as a pause after a failure or the life of a token."""

from datetime import datetime
from typing import NamedTuple


class Wait(NamedTuple):
    began: datetime | None = None
    seconds: float = 0.0

    def lasts(self, now: datetime) -> bool:
        """The wait also ends if the clock is set far back, which would otherwise prolong it."""
        return self.began is not None and abs((now - self.began).total_seconds()) < self.seconds
