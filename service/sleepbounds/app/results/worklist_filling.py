"""Listing the records that an earlier release sealed. Each stays marked until listed, so this can resume."""

import threading
from contextlib import suppress

from sleepbounds.app.results.stored_reports import result_to_show
from sleepbounds.app.service import Service
from sleepbounds.record import UnreadableRecordError, is_analysis
from sleepbounds.record.listing import Listing, listing_of
from sleepbounds.store import Lock, records, worklist
from sleepbounds.store.contents import DamagedError

FILL_EVERY_S = 600
"""Only a record that failed its check is left for a later pass."""
RECORDS_AT_ONCE = 100


def fill_worklist(service: Service, stopping: threading.Event) -> None:
    last = None
    while not stopping.is_set():
        with service.database.reading() as connection:
            places = worklist.unlisted(connection, last, RECORDS_AT_ONCE)
            numbers = records.not_erased(connection, [each.record_number for each in places])
        if not places:
            return
        listings = {}
        for number in numbers:
            with suppress(DamagedError, UnreadableRecordError):  # the reader reports it
                listings[number] = _listing(service, number)
        with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
            worklist.fill(connection, listings)
        last = places[-1]


def _listing(service: Service, number: int) -> Listing:
    record = service.reader.record(number)
    return listing_of(record.entry, result_to_show(service.archive, record) if is_analysis(record) else None)
