"""Checking the whole audit record: the chain, the rows that follow from it, and the studies."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

from sqlalchemy import Connection

from sleepbounds.app.auditing.sealed_lists import Links, batch_causes, erasure_causes
from sleepbounds.app.auditing.verify_rows import RowChecker
from sleepbounds.app.auditing.verify_studies import study_faults
from sleepbounds.app.auditing.verify_worklist import worklist_faults
from sleepbounds.app.service import Service
from sleepbounds.record import Entry, Record
from sleepbounds.record.checkpoint import NO_TRAIL, Checkpoint, extended
from sleepbounds.record.entries import AccessBatchEntry, ErasureEntry
from sleepbounds.record.seal import GENESIS, BrokenSealError, Fault, Head, Keyring
from sleepbounds.store import patients, records, schema
from sleepbounds.store.access import access_batches
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.engine import inspection

_Opened = dict[int, Record[Entry] | None]
"""By number, the records whose seals hold. An erased one is None."""
_NUMBERED = (
    schema.analyses,
    schema.findings,
    schema.worklist,
    schema.withdrawals,
    schema.acts,
    schema.access_batches,
    schema.erased_records,
)


class Verification:
    """Iterating yields the faults, a page of records at a time. Afterwards `head` is the last one checked.

    With no `keyring` the database's own keys are believed, which shows damage but not forgery.
    """

    def __init__(
        self,
        service: Service,
        keyring: Keyring | None = None,
        checkpoints: Sequence[Checkpoint] = (),
        advance: Callable[[int], None] = lambda _records: None,
    ) -> None:
        self.head = GENESIS
        self.erasures: list[Record[ErasureEntry]] = []
        self.unsealed_events = 0
        self.has_left_checkpoint = False
        self._service, self._keyring, self._advance = service, keyring, advance
        self._checkpoints = list(checkpoints)
        self._trail: str | None = NO_TRAIL

    def __iter__(self) -> Iterator[Fault]:
        with inspection.snapshot(self._service.database) as connection:
            yield from self._record_faults(connection, None)
            yield from self._table_faults(connection)
            self.unsealed_events = access_batches.count_unsealed(connection)

    def of_records(self, numbers: range) -> Iterator[Fault]:
        """Check only these records, with the rows that follow from them."""
        with inspection.snapshot(self._service.database) as connection:
            before = numbers.start - 1
            self.head, self._trail = Head(before, records.digest_at(connection, before)), None
            yield from self._record_faults(connection, numbers)

    def of_tables(self) -> Iterator[Fault]:
        """Check only the rows that belong to no single record."""
        with inspection.snapshot(self._service.database) as connection:
            yield from self._table_faults(connection)

    def _record_faults(self, connection: Connection, numbers: range | None) -> Iterator[Fault]:
        keyring, rows = self._keyring or records.keyring(connection), RowChecker(connection)
        checkpoints = {*self._checkpoints, *keyring.retired.values()}
        due = [each for each in checkpoints if each.number and (numbers is None or each.number in numbers)]
        self._checkpoints, links = sorted(due, reverse=True), Links(connection, keyring)
        within = [] if numbers is None else [schema.records.c.number.between(numbers.start, numbers.stop - 1)]
        for page in inspection.pages(connection, records.STORED, *within):
            opened: _Opened = {}
            for row in page:
                yield from self._chain_faults(row, links, opened)
            yield from rows.faults(opened)
            yield from worklist_faults(connection, opened)
            for record in filter(None, opened.values()):
                yield from (Fault(record.number, cause) for cause in self._causes(connection, record))
            self._advance(len(page))
        if numbers and self.head.number < numbers[-1] < records.head(connection).number:
            yield Fault(self.head.number + 1, "it is missing")
            self.head = Head(numbers[-1], "")
        for number, _, _ in self._checkpoints:
            self.has_left_checkpoint = True
            yield Fault(number, f"a checkpoint has it, but the chain now ends at {self.head.number}")

    def _table_faults(self, connection: Connection) -> Iterator[Fault]:
        for table in _NUMBERED:
            for number in inspection.without_record(connection, table.c.record_number):
                yield Fault(number, f"it is missing, though the table {table.name} has rows for it")
        for study_id in patients.studies_with_stray_keys(connection):
            yield Fault(None, f"study {study_id} has patient's keys that none of its jobs gave")
        yield from study_faults(connection, self._service.now())

    def _causes(self, connection: Connection, record: Record[Entry]) -> Iterator[str]:
        if isinstance(record.entry, AccessBatchEntry):
            yield from batch_causes(connection, record.number, record.entry)
        elif isinstance(record.entry, ErasureEntry):
            self.erasures.append(cast(Record[ErasureEntry], record))
            yield from erasure_causes(connection, record.entry)

    def _chain_faults(self, row: Any, links: Links, opened: _Opened) -> Iterator[Fault]:
        number, before = row[0], self.head
        if number > before.number + 1:
            others = f", as are all up to {number - 1}" if number > before.number + 2 else ""
            yield Fault(before.number + 1, f"it is missing{others}")
        # An empty digest skips the next link's check, which after a broken record would repeat the fault.
        self.head, self._trail = Head(max(number, 0), ""), self._trail and extended(self._trail, row[2])
        try:
            previous, record = links.open(sealed := records.sealed_of(row))
        except (BrokenSealError, DamagedError) as error:
            yield Fault(number, str(error))
        else:
            self.head = sealed.head
            opened[number] = record
            if before.digest and before.number == number - 1 and previous != before.digest:
                yield Fault(number, f"it was sealed after another record {before.number} than is there now")
        while self._checkpoints and self._checkpoints[-1].number <= number:
            seen = self._checkpoints.pop()
            if seen[:2] != self.head or (self._trail and seen.trail not in ("", self._trail)):
                self.has_left_checkpoint = True
                yield Fault(seen.number, "it, or one before it, is not what the checkpoint saw")
