"""Finding the jobs that a crash, or the broker, left behind. Ended sessions are cleared on the way.

Any number of sweepers may run. A job sent twice is harmless, since only one worker can claim it.
"""

from datetime import timedelta

import structlog

from sleepbounds.app.service import Service
from sleepbounds.store import Lock, uploads
from sleepbounds.store.access import sessions
from sleepbounds.store.work import deadlines, jobs

SWEEP_EVERY_S = 1.0
RESEND_AFTER = timedelta(seconds=3)
MAX_RESENT = 1000
MAX_ATTEMPTS = 5

log = structlog.get_logger()


def sweep(service: Service) -> None:
    now = service.now()
    depth = service.queue.depth()
    with service.database.writing(Lock.SWEEP) as connection:
        deadlines.pull_in(connection, now)
        sessions.forget_ended(connection, now)
        uploads.remove_idle(connection, now)
        parked = jobs.park_exhausted(
            connection, now, MAX_ATTEMPTS, default_failure="the worker stopped in mid-job"
        )
        # While the broker holds a message for every queued job, none is lost, however long they wait.
        missing = 0 if depth is None else min(jobs.count_queued(connection) - depth, MAX_RESENT)
        lost = jobs.postpone_overdue(connection, now, now + RESEND_AFTER, missing) if missing > 0 else []
        expired = jobs.requeue_expired(connection, now, now + RESEND_AFTER)
    for job_id in parked:
        log.error("job parked", job_id=job_id)
    for job_id in expired + lost:
        service.queue.send(job_id)
    if expired or lost:
        log.info("jobs sent again", expired=len(expired), lost=len(lost))
