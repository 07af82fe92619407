"""Checking the worklist's terms, so that no change to them can hide a study."""

from collections.abc import Iterator, Mapping

from sqlalchemy import Connection

from sleepbounds.record import Entry, Record, is_analysis, result_in
from sleepbounds.record.listing import KEY, NAME, UNLISTED, listing_of
from sleepbounds.record.seal import Fault
from sleepbounds.store import schema, worklist
from sleepbounds.store.engine.inspection import RowReader

_CAUSE = "its rows in the worklist are not those that follow from it"


def worklist_faults(connection: Connection, by_number: Mapping[int, Record[Entry] | None]) -> Iterator[Fault]:
    """An erased record is None. An unlisted one is skipped, since the page already warns of those."""
    reader = RowReader(connection, schema.worklist.c.record_number, ("term", "day"))
    stored, standings = reader.grouped(list(by_number)), worklist.standings(connection, list(by_number))
    for number, record in by_number.items():
        found = set(stored[number])
        if record is None:
            yield from [Fault(number, _CAUSE)] * bool(found)
        elif all(term != UNLISTED for term, _ in found):
            listing = listing_of(record.entry, result_in(record) if is_analysis(record) else None)
            wanted = {reader.as_stored((term, listing.day)) for term in listing.terms(*standings[number])}
            if record.format == 1:  # the name and further numbers are only in the submission
                found = {row for row in found if row in wanted or not str(row[0]).startswith((NAME, KEY))}
            if found != wanted:
                yield Fault(number, _CAUSE, record.entry.id if is_analysis(record) else None)
