"""Sealing the access log into the chain, a batch of events at a time."""

import uuid
from itertools import islice

from sleepbounds.app.service import Service
from sleepbounds.record.entries import AccessBatchEntry
from sleepbounds.record.seal import Signer
from sleepbounds.store import Lock, records
from sleepbounds.store.access import access_batches
from sleepbounds.store.engine import inspection

SEAL_EVERY_S = 45
MAX_EVENTS = 2000


def seal_accesses(service: Service, signer: Signer) -> None:
    """Seal every event that is stored by now. Any number of workers may try at once."""
    database = service.database
    # PostgreSQL numbers an event before it commits. Once we hold this lock, no lower number can appear.
    with database.writing(Lock.ACCESS_LOG) as connection:
        settled = access_batches.last_event(connection)
    while True:
        with inspection.snapshot(database) as connection:
            after = access_batches.last_sealed(connection)
            found = (each for each in access_batches.digests(connection, after, settled) if each[0] > after)
            events = dict(islice(found, MAX_EVENTS))
        if not events:
            return
        with database.writing(Lock.CHAIN) as connection:
            if access_batches.last_sealed(connection) == after:
                batch = AccessBatchEntry(id=uuid.uuid4().hex, after=after, events=events)
                record = records.append(connection, batch, signer, service.now())
                access_batches.add(connection, record.number, max(events))
