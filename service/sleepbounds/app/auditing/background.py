"""Verifying a little at a time: the new records first, and then the old ones, round and round."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

import structlog

from sleepbounds.app.auditing.verify import Verification
from sleepbounds.app.service import Service
from sleepbounds.record.checkpoint import Checkpoint
from sleepbounds.record.seal import GENESIS, Fault
from sleepbounds.store import Lock, records, verification
from sleepbounds.store.verification import Finder, Position

VERIFY_EVERY_S = 5
NEW_RECORDS = 500
OLD_RECORDS = 50
OVERDUE_AFTER = timedelta(minutes=10)

log = structlog.get_logger()


class Seals(NamedTuple):
    """What the background check has found so far."""

    checked: int
    """Every record up to this one has been checked."""
    records: int
    checked_at: datetime | None
    is_overdue: bool
    round_ended_at: datetime | None
    faulty: list[int]


def seals(service: Service) -> Seals:
    with service.database.reading() as connection:
        at, head = verification.position(connection), records.head(connection)
        faulty = sorted({number for finder in Finder for number in verification.noted(connection, finder)})
    if at is None:
        return Seals(0, head.number, None, False, None, faulty)
    is_overdue = service.now() - at.checked_at > OVERDUE_AFTER
    return Seals(at.newest, head.number, at.checked_at, is_overdue, at.round_ended_at, faulty)


def verify_some(service: Service) -> None:
    """Check the next few records after those that any worker checked last, unless one has just done so."""
    now = service.now()
    with service.database.reading() as connection:
        last, keyring = verification.position(connection), service.reader.keyring(connection)
    if last and abs(now - last.checked_at) < timedelta(seconds=VERIFY_EVERY_S):
        return
    at = last or Position(*GENESIS, revisited=0, checked_at=now, round_ended_at=None)
    # The last stop serves as a checkpoint, so that a chain which was cut or rewritten behind it is seen.
    stop = [Checkpoint(at.newest, at.newest_digest)] if at.newest_digest else []
    old = range(at.revisited + 1, min(at.revisited + OLD_RECORDS, at.newest) + 1)
    new = range(max(at.newest, 1), at.newest + NEW_RECORDS + 1)
    ahead = Verification(service, keyring, stop)
    faults = [*Verification(service, keyring).of_records(old), *ahead.of_records(new)]
    is_round_over = old.stop > at.newest
    strays = list(ahead.of_tables()) if is_round_over else []
    if ahead.head.number > at.newest and not (stop and ahead.has_left_checkpoint):
        at = at._replace(newest=ahead.head.number, newest_digest=ahead.head.digest)
    at = at._replace(
        revisited=0 if is_round_over else old.stop - 1,
        checked_at=now,
        round_ended_at=now if is_round_over else at.round_ended_at,
    )
    with service.database.writing(Lock.SWEEP) as connection:
        if verification.position(connection) != last:
            return
        for finder in (Finder.RECORDS, Finder.READER):
            verification.clear(connection, finder, {*old, *new} - _numbers(faults))
        if is_round_over:
            gone = verification.noted(connection, Finder.TABLES) - _numbers(strays)
            verification.clear(connection, Finder.TABLES, gone)
        found = verification.note(connection, Finder.RECORDS, _numbers(faults))
        found |= verification.note(connection, Finder.TABLES, _numbers(strays))
        verification.move(connection, at)
    if found:
        log.error("the audit record has faults; run `sleepbounds audit verify`", records=sorted(found)[:20])


def _numbers(faults: Iterable[Fault]) -> set[int]:
    return {fault.record if isinstance(fault.record, int) else 0 for fault in faults}
