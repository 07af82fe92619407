"""Loading past studies in bulk, by the same path as any other. None is ever delivered."""

from collections import Counter, deque
from collections.abc import Callable
from enum import StrEnum

from sleepbounds.analysis import Options
from sleepbounds.app.intake.submit import BacklogFullError, Submission, submit
from sleepbounds.app.jobs.backlog import PAUSE_S, help_or_wait
from sleepbounds.app.jobs.runner import Runner
from sleepbounds.app.jobs.status import count_unfinished, find_job, wait_for
from sleepbounds.app.service import Service
from sleepbounds.ingest.payload import Payload
from sleepbounds.store.work.jobs import Job, JobState

MOST_IN_FLIGHT = 32
"""Enough to keep a cluster's workers busy, yet few enough that today's studies hardly wait."""


class ImportOutcome(StrEnum):
    STORED = "stored"
    ALREADY_THERE = "already there"
    FAILED = "failed"


class Importer:
    """In the embedded set-up it is its own worker, so no server need be running.

    `ended` is called with each study's place and its ended job, and `waiting` before each pause.
    """

    def __init__(
        self,
        service: Service,
        caller: str,
        options: Options,
        ended: Callable[[str, Job], None],
        waiting: Callable[[], None],
    ) -> None:
        self.outcomes: Counter[ImportOutcome] = Counter()
        self._service, self._caller, self._options = service, caller, options
        self._ended, self._waiting = ended, waiting
        self._runner = None if service.settings.is_cluster else Runner(service)
        self._most_in_flight = 0 if self._runner else min(MOST_IN_FLIGHT, service.settings.max_backlog // 2)
        self._in_flight: deque[tuple[str, Job, ImportOutcome]] = deque()

    def add(self, place: str, payload: Payload) -> None:
        began = self._service.now()
        job = self._submit(Submission(*payload, self._caller, self._options, deliver=False, is_past=True))
        self._in_flight.append(
            (place, job, ImportOutcome.STORED if job.received_at >= began else ImportOutcome.ALREADY_THERE)
        )
        while len(self._in_flight) > self._most_in_flight:
            self._finish_oldest()

    def finish(self) -> None:
        while self._in_flight:
            self._finish_oldest()

    def _submit(self, submission: Submission) -> Job:
        while True:
            try:
                return submit(self._service, submission)
            except BacklogFullError:
                while count_unfinished(self._service) >= self._service.settings.max_backlog:
                    help_or_wait(self._service, self._runner, self._waiting)

    def _finish_oldest(self) -> None:
        place, job, outcome = self._in_flight.popleft()
        while not job.has_ended:
            if self._runner:
                self._runner.run(job.id)
                job = find_job(self._service, job.id) or job
            else:
                job = wait_for(self._service, job, PAUSE_S)
            if not job.has_ended:
                help_or_wait(self._service, self._runner, self._waiting)
        self.outcomes[outcome if job.state is JobState.DONE else ImportOutcome.FAILED] += 1
        self._ended(place, job)
