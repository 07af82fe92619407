"""What an operator does with jobs that kept failing."""

from collections.abc import Collection

from sleepbounds.app.access.access_log import Access
from sleepbounds.app.service import Service
from sleepbounds.errors import InputError, quoted
from sleepbounds.record.access import Interaction
from sleepbounds.store import Lock
from sleepbounds.store.access import access_log
from sleepbounds.store.work import failed_jobs
from sleepbounds.store.work.failed_jobs import ParkedJob


def parked_jobs(service: Service) -> list[ParkedJob]:
    with service.database.reading() as connection:
        return failed_jobs.every(connection)


def retry_jobs(service: Service, caller: str, job_ids: Collection[str] | None) -> list[str]:
    """Queue these parked jobs again, all or none; with no ids, every one. The sweeper sends them."""
    now = service.now()
    with service.database.writing(Lock.INTAKE) as connection:
        queued = failed_jobs.requeue(connection, job_ids, now)
        if unknown := sorted(set(job_ids or ()) - set(queued)):
            raise InputError(f"no parked job has the id {quoted(unknown[0])}; none was retried")
        for job_id in queued:
            access = Access(caller, "jobs retry", Interaction.OPERATION)
            access.note_patient(access_log.patient_of_job(connection, job_id), f"Task/{job_id}")
            access_log.add(connection, access.entries(now))
    return queued
