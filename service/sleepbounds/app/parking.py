"""What an operator does with jobs that kept failing."""

from collections.abc import Collection

from sleepbounds.app.service import Service
from sleepbounds.app.visits import Visit
from sleepbounds.audit.access import Interaction
from sleepbounds.errors import InputError, quoted
from sleepbounds.store import Lock, accesses, parked
from sleepbounds.store.parked import ParkedJob


def parked_jobs(service: Service) -> list[ParkedJob]:
    with service.database.reading() as connection:
        return parked.every(connection)


def retry_jobs(service: Service, caller: str, job_ids: Collection[str] | None) -> list[str]:
    """Queue these parked jobs again, all or none; with no ids, every one. The sweeper sends them."""
    now = service.now()
    with service.database.writing(Lock.INTAKE) as connection:
        queued = parked.requeue(connection, job_ids, now)
        if unknown := sorted(set(job_ids or ()) - set(queued)):
            raise InputError(f"no parked job has the id {quoted(unknown[0])}; none was retried")
        for job_id in queued:
            visit = Visit(caller, "jobs retry", Interaction.OPERATION)
            visit.touch(accesses.patient_of_job(connection, job_id), f"Task/{job_id}")
            accesses.add(connection, visit.entries(now))
    return queued
