"""Entries of the access log that come together are stored together.

They share one wait for the disk, and however many readers there are, only one at a time competes
with the submissions for the database.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field

from sleepbounds.audit.access import Access
from sleepbounds.store import accesses
from sleepbounds.store.database import Database, UnavailableError


@dataclass
class _Group:
    entries: list[Access] = field(default_factory=list)
    is_stored: bool = False


class GroupCommit:
    def __init__(self) -> None:
        self._joining, self._writing = threading.Lock(), threading.Lock()
        self._open = _Group()

    def store(self, database: Database, entries: Sequence[Access]) -> None:
        """Returns once they are on disk. The first of a group to get its turn writes for all."""
        with self._joining:
            group = self._open
            group.entries += entries
        with self._writing:
            if group is self._open:
                with self._joining:
                    self._open = _Group()
                with database.writing() as connection:
                    accesses.add(connection, group.entries)
                group.is_stored = True
        if not group.is_stored:
            raise UnavailableError("the access log could not be written")
