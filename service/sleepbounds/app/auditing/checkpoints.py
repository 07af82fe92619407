"""What an outsider is given of the chain itself. None of it is patient data."""

from sleepbounds.app.service import Service
from sleepbounds.record.checkpoint import NO_TRAIL, Checkpoint
from sleepbounds.record.evidence import Trail
from sleepbounds.record.seal import Head
from sleepbounds.store import records
from sleepbounds.store.engine import inspection


def chain_head(service: Service) -> Head:
    with service.database.reading() as connection:
        return records.head(connection)


def take_checkpoint(service: Service) -> Checkpoint:
    with inspection.snapshot(service.database) as connection:
        return records.checkpoint(connection, records.head(connection).number)


def whole_trail(service: Service) -> Trail:
    """Every record's digest, with which any export can be tied to any checkpoint taken so far."""
    with inspection.snapshot(service.database) as connection:
        return Trail(0, NO_TRAIL, list(records.digests(connection)))
