"""Listing the records that an earlier release sealed. Each is marked until then, so this can resume."""

import threading
from contextlib import suppress

from msgspec.structs import replace

from sleepbounds.app.results.stored_reports import heading_in
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError
from sleepbounds.record import UnreadableRecordError, is_analysis, result_in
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
    if not is_analysis(record):
        return listing_of(record.entry)
    result = result_in(record)
    with suppress(InputError):  # a later release may refuse what an earlier one took
        result = replace(result, heading=heading_in(service.archive, record, result))
    return listing_of(record.entry, result)
