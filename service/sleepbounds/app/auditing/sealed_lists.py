"""Checking the records that list other things: batches of access events, and erasures."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from sqlalchemy import Connection

from sleepbounds.record import Entry, Record
from sleepbounds.record.entries import AccessBatchEntry, ErasedRecord, ErasureEntry
from sleepbounds.record.seal import BrokenSealError, Keyring, Sealed, check_signature, open_sealed
from sleepbounds.store import erasure, records
from sleepbounds.store.access import access_batches
from sleepbounds.store.contents import DamagedError


def batch_causes(connection: Connection, number: int, batch: AccessBatchEntry) -> Iterator[str]:
    # A worker starts where the table says, so a false row there would make it pass over events.
    if (sealed := access_batches.last_sealed(connection, number)) < batch.after:
        yield f"no batch holds the access events {sealed + 1} to {batch.after}"
    stored = dict(access_batches.digests(connection, batch.after, max(batch.events, default=0)))
    for event in sorted(stored.keys() | batch.events.keys()):
        if event not in stored:
            yield f"access event {event} was removed"
        elif event not in batch.events:
            yield f"access event {event} was slipped in"
        elif stored[event] != batch.events[event]:
            yield f"access event {event} was changed"


def erasure_causes(connection: Connection, entry: ErasureEntry) -> Iterator[str]:
    for number in records.not_erased(connection, list(entry.records)):
        yield f"it erased record {number}, whose content is there again"


class Links:
    """Opens records. For an erased one, the erasure that names it vouches for its link."""

    def __init__(self, connection: Connection, keyring: Keyring) -> None:
        self._connection, self._keyring = connection, keyring
        self._named_by = lru_cache(maxsize=16)(self._read_erasure)

    def open(self, sealed: Sealed) -> tuple[str, Record[Entry] | None]:
        """The digest of the record before, and the record unless it is erased."""
        if sealed.body != records.ERASED:
            record = open_sealed(sealed, self._keyring)
            return record.previous, record
        left = self._named_by(erasure.of_record(self._connection, sealed.number)).get(sealed.number)
        if left is None:
            raise BrokenSealError("its content is gone, and no sealed erasure names it")
        if left.digest != sealed.digest:
            raise BrokenSealError("its digest is not the one that was erased")
        check_signature(sealed, left.key_id, self._keyring)
        return left.previous, None

    def _read_erasure(self, number: int | None) -> Mapping[int, ErasedRecord]:
        with suppress(BrokenSealError, DamagedError):
            entry = open_sealed(records.sealed_at(self._connection, number or 0), self._keyring).entry
            if isinstance(entry, ErasureEntry):
                return entry.records
        return {}
