"""Sealing withdrawals and acts. They are in force at once, but only a worker has the key."""

from sqlalchemy import Connection

from sleepbounds.app.service import Service
from sleepbounds.record import WithdrawalEntry
from sleepbounds.record.entries import ActEntry
from sleepbounds.record.listing import listing_of
from sleepbounds.record.seal import Signer
from sleepbounds.store import Lock, acts, records, withdrawals, worklist
from sleepbounds.store.withdrawals import Withdrawal
from sleepbounds.store.work import deliveries, jobs
from sleepbounds.store.work.jobs import JobState


def seal_acts(service: Service, signer: Signer) -> None:
    """Seal all that waits, and release the withdrawals' deliveries, in one transaction."""
    with service.database.reading() as connection:
        if not _unsealed(connection):
            return
    with service.database.writing(Lock.CHAIN) as connection:
        for each in _unsealed(connection):
            now = service.now()
            if isinstance(each, Withdrawal):
                record = records.append(connection, _entry(connection, each), signer, now)
                withdrawals.mark_sealed(connection, each.id, record.number)
                deliveries.release_withdrawal(connection, each.study_id, now)
            else:
                number = records.append(connection, each, signer, now).number
                acts.mark_sealed(connection, each.id, number)
                worklist.add(connection, number, listing_of(each))


def _unsealed(connection: Connection) -> list[Withdrawal | ActEntry]:
    waiting: list[Withdrawal | ActEntry] = [*withdrawals.unsealed(connection), *acts.unsealed(connection)]
    return sorted(
        waiting, key=lambda each: each.withdrawn_at if isinstance(each, Withdrawal) else each.acted_at
    )


def _entry(connection: Connection, withdrawal: Withdrawal) -> WithdrawalEntry:
    revisions = jobs.of_study(connection, withdrawal.study_id)
    return WithdrawalEntry(
        id=withdrawal.id,
        study_id=withdrawal.study_id,
        patient=withdrawal.patient,
        caller=withdrawal.caller,
        reason=withdrawal.reason,
        withdrawn_at=withdrawal.withdrawn_at,
        reports=tuple(job.id for job in revisions if job.state is JobState.DONE),
    )
