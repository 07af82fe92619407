"""The tasks, under the names that `sleepbounds.queue` sends."""

from sleepbounds.app import Runner
from sleepbounds.queue import RUN_JOB


def register_tasks(runner: Runner) -> None:
    @runner.service.queue.celery.task(name=RUN_JOB, shared=False, lazy=False)
    def run_job(job_id: str) -> None:
        runner.run(job_id)
