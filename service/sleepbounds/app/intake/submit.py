"""Accepting a submission. When `submit` returns, the bytes and their job are on disk."""

import uuid
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import NamedTuple

import msgspec
import structlog
from msgspec.structs import replace
from sqlalchemy import Connection

from sleepbounds.analysis import Options, check
from sleepbounds.app.access.access_log import Access, log_access, logged, note_patient_of_job
from sleepbounds.app.intake.admission import (
    Candidate,
    NewRevision,
    NewStudy,
    Repeat,
    admit,
    retry_of,
    withdrawn_error,
)
from sleepbounds.app.intake.ehr_facts import with_ehr_facts
from sleepbounds.app.intake.history import (
    consulting_history,
    history_of_bytes,
    inherited,
    live_study,
    of_person,
    scoring_digest,
)
from sleepbounds.app.intake.identity import identify, study_key
from sleepbounds.app.jobs.sweeper import RESEND_AFTER
from sleepbounds.app.patients.claims import claim_of, note_claim
from sleepbounds.app.service import Service
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.ingest.reading import read_submission
from sleepbounds.record.access import Interaction
from sleepbounds.store import Lock, contents, studies
from sleepbounds.store.access import access_log
from sleepbounds.store.contents import Content
from sleepbounds.store.studies import StudyRow
from sleepbounds.store.work import deliveries, jobs
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import Study, study_digest

log = structlog.get_logger()


class BacklogFullError(Exception):
    """Too many jobs are unfinished to take another."""


class Submission(NamedTuple):
    body: bytes
    media_type: str
    caller: str
    options: Options
    deliver: bool = True
    """Whether the EHR may be asked for the patient's facts, and be sent the result."""
    access: Access | None = None
    """For the access log. A caller that gives this must log any refusal itself."""
    is_past: bool = False
    """True for a bulk import. In the embedded set-up the caller then runs the job itself."""


class Accepted(NamedTuple):
    job: Job
    is_new: bool
    """False if an earlier job answers for it."""


def submit(service: Service, submission: Submission) -> Job:
    """Give the job that answers this submission: a new one, or the one that it repeats."""
    if (access := submission.access) is None:
        with logged(service, Access(submission.caller, "submit", Interaction.CREATE)) as own:
            return submit(service, submission._replace(access=own))
    access.interaction = Interaction.CREATE
    body = Content.of(submission.body)
    retried = _retried(service, submission, body.digest, access)
    accepted = Accepted(retried, is_new=False) if retried else None
    while accepted is None:
        accepted = _accept(service, submission, body, access)
    job, is_new = accepted
    if is_new and (service.settings.is_cluster or not submission.is_past):
        service.queue.send(job.id)
    if submission.deliver and not job.deliver:
        _deliver_after_all(service, job)
    log.info("job accepted" if is_new else "duplicate", job_id=job.id, revision=job.revision)
    return job


def _retried(service: Service, submission: Submission, digest: str, access: Access) -> Job | None:
    """The job that these bytes made before. They are not parsed, since an upgrade might now refuse them."""
    with service.database.reading() as connection:
        history = history_of_bytes(connection, digest)
    job = retry_of(submission.options, history.same_bytes)
    if job is None and history.withdrawal:
        access.note_patient(history.withdrawal.patient)
        raise withdrawn_error(history.withdrawal)
    if job and (job.deliver or not submission.deliver):
        note_patient_of_job(service, access, job.id, f"Task/{job.id}")
        log_access(service, access)
        return job
    return None


def _accept(service: Service, submission: Submission, body: Content, access: Access) -> Accepted | None:
    """None means that facts were added to the study meanwhile, so it must be read again."""
    now = service.now()
    read = partial(read_submission, basis=service.basis, received=now.date())
    own = partial(read, submission.body, submission.media_type)
    submitted = own()
    # A study that is known by its content stays the same study, whatever facts it gains.
    key = study_key(identify(submitted), submitted_digest := study_digest(submitted))
    with service.database.reading() as connection:
        _, revisions = live_study(connection, key)
        earlier = inherited(connection, revisions)
    study, supplement = _supplemented(
        service, submission, submitted, earlier, lambda each: own(fetched=msgspec.json.encode(each))
    )
    facts = msgspec.json.encode(supplement) if supplement else None
    fetched = None if facts is None else Content.of(facts)
    row, candidate = candidate_of(service, submission, study, now, body.digest, submitted_digest)
    if fetched:
        supplemented = replace(
            candidate.job,
            fetched=fetched.digest,
            study_digest=study_digest(study),
            submitted_digest=submitted_digest,
        )
        row, candidate = row._replace(key=key), candidate._replace(job=supplemented)
    access.note_patient(row.patient)
    read_alike = partial(read, fetched=facts)
    consulted = consulting_history(service.database, row, candidate.job, study, read_alike, Lock.INTAKE)
    with consulted as (connection, history):
        claim = claim_of(connection, row, study, history.study)
        admission = admit(candidate, of_person(connection, history, study, claim.person))
        if (
            isinstance(admission, NewRevision)
            and inherited(connection, history.revisions).added != earlier.added
        ):
            return None
        if isinstance(admission, Repeat):
            job = admission.job
        else:
            job = add_job(service, connection, row, candidate.job, admission)
            contents.add_basis(connection, service.packed_basis)
            for content in filter(None, (body, fetched)):
                contents.add(connection, content)
        is_new = not isinstance(admission, Repeat)
        note_claim(connection, claim, study, job, now, is_new)
        log_acceptance(service, connection, access, job)
    access.is_logged = True
    if is_new and not service.settings.is_cluster:
        service.handoff.put(job.id, study)
    return Accepted(job, is_new)


def _supplemented(
    service: Service,
    submission: Submission,
    study: Study,
    earlier: Supplement,
    read: Callable[[Supplement], Study],
) -> tuple[Study, Supplement | None]:
    if submission.deliver and service.fetcher:
        return with_ehr_facts(service, study, earlier, service.basis, read)[:2]
    if earlier.added:
        supplement = Supplement(ehr_asked=False, added=earlier.added)
        return read(supplement), supplement
    return study, None


def candidate_of(
    service: Service, submission: Submission, study: Study, now: datetime, body: str, content_digest: str
) -> tuple[StudyRow, Candidate]:
    """The rows for the study, if it is new. The digests are of the bytes and the study as sent."""
    identity = identify(study)
    assert study.patient, "identify refuses a study with none"
    check(study, submission.options)
    accession = (identity.identifier_system, identity.identifier_value)
    row = StudyRow(uuid.uuid4().hex, study_key(identity, content_digest), identity.patient, *accession)
    job = Job(
        id=uuid.uuid4().hex,
        study_id=row.id,
        revision=1,
        study_digest=content_digest,
        issued=study.issued,
        preliminary=study.preliminary,
        caller=submission.caller,
        received_at=now,
        media_type=submission.media_type,
        submission=body,
        fetched=None,
        basis=service.packed_basis.manifest.digest,
        options=msgspec.json.encode(submission.options).decode(),
        deliver=submission.deliver,
        due_at=now + RESEND_AFTER,
        scoring_digest=scoring_digest(study),
    )
    return row, Candidate(job, study.patient, submission.is_past)


def add_job(
    service: Service, connection: Connection, row: StudyRow, job: Job, admission: NewRevision | NewStudy
) -> Job:
    if jobs.count_unfinished(connection) >= service.settings.max_backlog:
        raise BacklogFullError
    if isinstance(admission, NewRevision):
        job = replace(job, study_id=admission.study_id, revision=admission.revision)
    else:
        if admission.displaces:
            studies.retire(connection, admission.displaces, job.received_at)
        studies.add(connection, row)
    jobs.add(connection, job)
    return job


def log_acceptance(service: Service, connection: Connection, access: Access, job: Job) -> None:
    """Log in the transaction that accepts the job, so that neither is stored without the other."""
    (event,) = access.entries(service.now())
    access_log.add(connection, [event._replace(what=f"Task/{job.id}")])


def _deliver_after_all(service: Service, job: Job) -> None:
    """Queue the delivery of an imported study, whose sender has now submitted it too."""
    with service.database.writing(Lock.CHAIN) as connection:
        jobs.allow_delivery(connection, job.id)
        deliveries.add_current(connection, job.study_id, service.settings.routes, service.now())
