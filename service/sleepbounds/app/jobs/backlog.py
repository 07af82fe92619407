"""What a command that makes many jobs does while earlier ones are unfinished."""

import time
from collections.abc import Callable

from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.jobs.sweeper import sweep
from sleepbounds.app.service import Service
from sleepbounds.store.work import jobs

PAUSE_S = 0.5


def help_or_wait(service: Service, runner: Runner | None, waiting: Callable[[], None]) -> None:
    """With no server running, nobody else would take up what an earlier process left unfinished."""
    if runner:
        sweep(service)
        with service.database.reading() as connection:
            job_id = jobs.longest_queued(connection)
        if job_id:
            runner.run(job_id)
            return
    waiting()
    time.sleep(PAUSE_S)
