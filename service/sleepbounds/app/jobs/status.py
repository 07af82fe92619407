"""Finding a job, and waiting for it to end."""

import time

from sleepbounds.app.results.stored_reports import REPORT_ID
from sleepbounds.app.service import Service
from sleepbounds.store import UnavailableError, withdrawals
from sleepbounds.store.withdrawals import Withdrawal
from sleepbounds.store.work import jobs
from sleepbounds.store.work.jobs import Job

RECHECK_S = 1.0


def find_job(service: Service, job_id: str) -> Job | None:
    if not REPORT_ID.fullmatch(job_id):
        return None
    with service.database.reading() as connection:
        job = jobs.find(connection, job_id)
    if job is None:
        service.reader.refuse_if_erased(job_id)
    return job


def count_unfinished(service: Service) -> int:
    with service.database.reading() as connection:
        return jobs.count_unfinished(connection)


def withdrawal_of(service: Service, job: Job) -> Withdrawal | None:
    """Withdrawing a study fails its unfinished jobs. This tells such a job from one that broke."""
    with service.database.reading() as connection:
        return withdrawals.of_study(connection, job.study_id)


def wait_for(service: Service, job: Job, timeout_s: float) -> Job:
    """The job once it has ended, or as it was last seen when time ran out or the database went away."""
    deadline = time.monotonic() + timeout_s
    with service.job_notifications.watch(job.id) as woken:
        while not job.has_ended:
            woken.clear()
            try:
                job = find_job(service, job.id) or job
            except UnavailableError:
                break
            left_s = deadline - time.monotonic()
            if job.has_ended or left_s <= 0 or service.job_notifications.closed:
                break
            woken.wait(min(left_s, RECHECK_S))
    return job
