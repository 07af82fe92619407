"""Running a job. The work may be repeated, but only the holder of the lease can end it, and only once."""

import uuid
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import msgspec
import structlog
from sqlalchemy import Connection

from sleepbounds.analysis import analyze
from sleepbounds.analysis.basis import METHOD, METHOD_VERSION
from sleepbounds.app.access.batches import seal_accesses
from sleepbounds.app.amending.asking_again import needs_information, plan_asking
from sleepbounds.app.auditing.sealing import seal_acts
from sleepbounds.app.intake.identity import identify
from sleepbounds.app.jobs.leases import Leases
from sleepbounds.app.operations.keys import load_signer
from sleepbounds.app.operations.logs import describe
from sleepbounds.app.service import Service
from sleepbounds.fhir import Stamp, result_bundle
from sleepbounds.record import AnalysisEntry
from sleepbounds.record.listing import Listing, listing_of
from sleepbounds.record.revisions import is_outdated, succession
from sleepbounds.record.seal import Signer
from sleepbounds.store import Lock, UnavailableError, contents, patients, records, studies, worklist
from sleepbounds.store.contents import Content
from sleepbounds.store.work import deliveries, identity_checks, jobs
from sleepbounds.store.work.deadlines import JOB_LEASE
from sleepbounds.store.work.jobs import Job, JobState

log = structlog.get_logger()


class Computed(NamedTuple):
    entry: AnalysisEntry
    awaits_facts: bool
    needs_information: bool
    listing: Listing


class Runner:
    """The only part of the service that holds the private key."""

    def __init__(self, service: Service, signer: Signer | None = None) -> None:
        """By default it signs with this machine's key."""
        self.service = service
        self._leases = Leases(service.database)
        self._manifest = lru_cache(maxsize=8)(self._manifest_as_run)
        self._use(signer or load_signer(service))

    def _use(self, signer: Signer) -> None:
        with self.service.database.writing(Lock.CHAIN) as connection:
            records.add_key(connection, signer, self.service.now())
        self._signer = signer

    def follow_rotation(self) -> None:
        """Read the key's file again once this key is retired."""
        with self.service.database.reading() as connection:
            is_retired = records.is_retired(connection, self._signer.key_id)
        if is_retired:
            self._use(load_signer(self.service))

    def seal_accesses(self) -> None:
        self.follow_rotation()
        seal_accesses(self.service, self._signer)

    def run(self, job_id: str) -> None:
        """Run a job, unless another worker has claimed it. After any failure the sweeper sends it again."""
        with structlog.contextvars.bound_contextvars(job_id=job_id):
            try:
                if job := self.claim(job_id):
                    self._attempt(job)
            except UnavailableError as error:
                log.warning("database unavailable", reason=str(error))

    def seal_acts(self) -> None:
        seal_acts(self.service, self._signer)

    def claim(self, job_id: str) -> Job | None:
        with self.service.database.writing() as connection:
            return jobs.claim(connection, job_id, uuid.uuid4().hex, self.service.now() + JOB_LEASE)

    def compute(self, job: Job, earlier: Sequence[Job] = ()) -> Computed:
        """Analyse the stored bytes under the basis that they were accepted under. `earlier` have ended."""
        manifest = self._manifest(job.basis)
        basis = self.service.archive.basis(manifest)
        study = self.service.handoff.take(job.id) or self.service.archive.study(job, basis)
        result = analyze(study, job.chosen, basis).result
        stamp = Stamp(job.id, self.service.now(), job.revision, _replaced_by(job, earlier), job.caller)
        identity = identify(study)
        with self.service.database.reading() as connection:
            filed_under, keys = patients.keys_of_job(connection, job.id)
        entry = AnalysisEntry(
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
            study=identity,
            patient_keys=keys,
            filed_under=None if filed_under == identity.patient else filed_under,
            study_digest=job.study_digest,
            issued=job.issued,
            revision=job.revision,
            replaces=stamp.replaces,
            bundle=msgspec.Raw(result_bundle(result, stamp)),
            result=msgspec.Raw(msgspec.json.encode(result)),
        )
        return Computed(entry, study.awaits_facts, needs_information(result), listing_of(entry, result))

    def finish(self, job: Job, computed: Computed) -> None:
        """The last transaction. Whatever must exist exactly when the result does is written here."""
        with self.service.job_notifications.ending(job.id, Lock.CHAIN) as connection:
            now = self.service.now()
            if not jobs.finish(connection, job, now):
                log.warning("lease lost")
                return
            record = records.append(connection, computed.entry, self._signer, now)
            is_current = studies.move_current(connection, job.study_id) == record.number
            if is_current and job.revision > 1:
                worklist.supersede(connection, job.study_id)
            worklist.add(connection, record.number, computed.listing, is_current)
            if is_current:
                plan_asking(self.service, connection, job, computed.awaits_facts, computed.needs_information)
            if is_current and job.deliver and self.service.settings.ehr_url:
                as_before = job.revision > 1 and not patients.claims_anew(connection, job.study_id, job.id)
                identity_checks.ask(connection, job.study_id, job.id, now, as_before=as_before)
            if routes := self.service.settings.routes:
                deliveries.add_current(connection, job.study_id, routes, now)
        log.info("job done", record=record.number, current=is_current, attempt=job.attempts)

    def _attempt(self, job: Job) -> None:
        try:
            with self._leases.renewing(partial(self._renew, job)):
                if (earlier := self._end_earlier(job)) is not None:
                    self.finish(job, self.compute(job, earlier))
                else:
                    self._give_up(job, "it waits for an earlier revision", job.attempts - 1)
        except UnavailableError:
            # The job is not at fault, so the attempt does not count.
            self._give_up(job, "the database was unavailable", job.attempts - 1)
            raise
        except Exception as error:
            log.exception("attempt failed", attempt=job.attempts)
            self._give_up(job, describe(error), job.attempts)

    def _earlier(self, job: Job) -> list[Job]:
        if job.revision == 1:
            return []
        with self.service.database.reading() as connection:
            return [each for each in jobs.of_study(connection, job.study_id) if each.revision < job.revision]

    def _end_earlier(self, job: Job) -> list[Job] | None:
        """Run the study's earlier jobs first, since its own report may replace one of theirs.

        Gives them once they have all ended, or None if another worker holds one.
        """
        while True:
            earlier = self._earlier(job)
            waiting = next((each for each in earlier if not each.has_ended), None)
            if waiting is None:
                return earlier
            if (first := self.claim(waiting.id)) is None:
                return None
            with structlog.contextvars.bound_contextvars(job_id=first.id):
                self._attempt(first)

    def _give_up(self, job: Job, failure: str, attempts: int) -> None:
        with self.service.database.writing() as connection:
            jobs.give_up(connection, job, self.service.now(), failure, attempts)

    def _renew(self, job: Job, connection: Connection) -> None:
        jobs.renew(connection, job, self.service.now() + JOB_LEASE)

    def _manifest_as_run(self, digest: str) -> dict[str, str]:
        """The basis that a job was accepted under, with the method version of the code that runs it."""
        with self.service.database.reading() as connection:
            manifest = contents.read_manifest(connection, digest)
        method = Content.of(METHOD_VERSION.encode())
        if manifest[METHOD] != method.digest:
            with self.service.database.writing(Lock.INTAKE) as connection:
                contents.add(connection, method)
        return manifest | {METHOD: method.digest}


def _replaced_by(job: Job, earlier: Sequence[Job]) -> str | None:
    """The id of the final report that this job's report amends, if there is one."""
    line = succession(each for each in earlier if each.state is JobState.DONE)
    if line and is_outdated(job.issued, line[-1]):
        return None
    return next((each.id for each in reversed(line) if not each.preliminary), None)
