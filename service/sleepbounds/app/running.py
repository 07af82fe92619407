"""Running a job. The work may be repeated, but only the holder of the lease can end it, and only once."""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache

import msgspec
import structlog

from sleepbounds.analysis import Basis, Options, analyze, as_json
from sleepbounds.api import read_submission
from sleepbounds.app.identity import identify
from sleepbounds.app.logs import describe
from sleepbounds.app.service import Service
from sleepbounds.audit import AnalysisEntry, Signer
from sleepbounds.fhir import Stamp, result_bundle
from sleepbounds.store import Lock, UnavailableError, contents, jobs, records, studies
from sleepbounds.store.jobs import Job
from sleepbounds.study import Study

LEASE = timedelta(seconds=6)
RENEW_EVERY_S = 1.5

log = structlog.get_logger()


class Runner:
    """The only part of the service that holds the private key."""

    def __init__(self, service: Service, signer: Signer) -> None:
        self.service = service
        self._signer = signer
        self._basis = lru_cache(maxsize=8)(self._load_basis)
        with service.database.writing(Lock.CHAIN) as connection:
            records.add_key(connection, signer, service.now())

    def run(self, job_id: str) -> None:
        """Take a job to its end, unless it is taken. After any failure the sweeper sends it again."""
        with structlog.contextvars.bound_contextvars(job_id=job_id):
            try:
                if job := self.claim(job_id):
                    self._attempt(job)
            except UnavailableError as error:
                log.warning("database unavailable", reason=str(error))

    def claim(self, job_id: str) -> Job | None:
        with self.service.database.writing() as connection:
            return jobs.claim(connection, job_id, uuid.uuid4().hex, self.service.now() + LEASE)

    def compute(self, job: Job) -> AnalysisEntry:
        """Analyse the stored bytes under the basis that they were accepted under."""
        manifest, basis = self._basis(job.basis)
        study = self.service.handoff.take(job.id) or self._read(job, basis)
        analysis = analyze(study, msgspec.json.decode(job.options, type=Options), basis)
        stamp = Stamp(job.id, self.service.now(), job.revision, job.replaces, job.caller)
        return AnalysisEntry(
            id=job.id,
            caller=job.caller,
            received_at=job.received_at,
            recorded_at=stamp.recorded,
            media_type=job.media_type,
            submission=job.submission,
            fetched=job.fetched,
            options=msgspec.Raw(job.options),
            basis=manifest,
            study_id=job.study_id,
            study=identify(study),
            study_digest=job.study_digest,
            issued=job.issued,
            revision=job.revision,
            replaces=job.replaces,
            bundle=msgspec.Raw(msgspec.json.encode(result_bundle(analysis, stamp))),
            result=msgspec.Raw(msgspec.json.encode(as_json(analysis))),
        )

    def finish(self, job: Job, entry: AnalysisEntry) -> None:
        """The last transaction. Whatever must exist exactly when the result does is written here."""
        with self.service.endings.ending(job.id, Lock.CHAIN) as connection:
            now = self.service.now()
            if not jobs.finish(connection, job, now):
                log.warning("lease lost")
                return
            record = records.append(connection, entry, self._signer, now)
            is_current = studies.move_current(connection, job.study_id) == record.number
        log.info("job done", record=record.number, current=is_current, attempt=job.attempts)

    def _attempt(self, job: Job) -> None:
        try:
            with self._renewing(job):
                self.finish(job, self.compute(job))
        except UnavailableError:
            # That was no fault of the job's, so the attempt does not count.
            self._give_up(job, "the database was unavailable", job.attempts - 1)
            raise
        except Exception as error:
            log.exception("attempt failed", attempt=job.attempts)
            self._give_up(job, describe(error), job.attempts)

    def _give_up(self, job: Job, failure: str, attempts: int) -> None:
        with self.service.database.writing() as connection:
            jobs.give_up(connection, job, self.service.now(), failure, attempts)

    @contextmanager
    def _renewing(self, job: Job) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(RENEW_EVERY_S):
                with suppress(UnavailableError), self.service.database.writing() as connection:
                    jobs.renew(connection, job, self.service.now() + LEASE)

        threading.Thread(target=renew, name="lease", daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _read(self, job: Job, basis: Basis) -> Study:
        with self.service.database.reading() as connection:
            body = contents.read(connection, job.submission)
            fetched = contents.read(connection, job.fetched) if job.fetched else None
        return read_submission(body, job.media_type, basis, fetched)

    def _load_basis(self, digest: str) -> tuple[dict[str, str], Basis]:
        with self.service.database.reading() as connection:
            manifest = contents.read_manifest(connection, digest)
            return manifest, Basis({name: contents.read(connection, part) for name, part in manifest.items()})
