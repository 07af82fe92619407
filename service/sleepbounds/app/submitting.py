"""Accepting a submission. When `submit` returns, the bytes and their job are on disk."""

import uuid
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

import msgspec
import structlog
from sqlalchemy import Connection

from sleepbounds.analysis import Options, check
from sleepbounds.api import read_submission
from sleepbounds.app.fetching import with_facts
from sleepbounds.app.identity import identify, study_key
from sleepbounds.app.service import Service
from sleepbounds.app.sweeping import RESEND_AFTER
from sleepbounds.app.visits import Visit, logged
from sleepbounds.audit import digest_of, is_outdated, succession
from sleepbounds.audit.access import Interaction
from sleepbounds.errors import InputError
from sleepbounds.store import Lock, accesses, contents, jobs, studies, withdrawals
from sleepbounds.store.contents import Content, DamagedError
from sleepbounds.store.jobs import Job, State
from sleepbounds.store.studies import LiveStudy
from sleepbounds.study import Study, study_digest

log = structlog.get_logger()


class ConflictError(InputError):
    """The submission contradicts what is stored."""


class BacklogFullError(Exception):
    """Too many jobs are unfinished to take another."""


class Submission(NamedTuple):
    body: bytes
    media_type: str
    caller: str
    options: Options
    deliver: bool = True
    """Whether the EHR may be asked for the patient's facts, and be sent the result."""
    visit: Visit | None = None
    """For the access log. A door that gives its own visit logs the refusals too."""
    is_past: bool = False
    """From an archive. Any earlier revision is then a duplicate, so loading it again undoes no correction.

    In the embedded set-up the caller runs the job itself.
    """


class _Candidate(NamedTuple):
    """A submission as it would be stored if its study were new."""

    study: LiveStudy
    job: Job
    contents: list[Content]
    is_past: bool


def submit(service: Service, submission: Submission) -> Job:
    """Give the job that answers this submission: a new one, or the one that it duplicates."""
    if (visit := submission.visit) is None:
        with logged(service, Visit(submission.caller, "submit", Interaction.CREATE)) as own:
            return submit(service, submission._replace(visit=own))
    visit.interaction = Interaction.CREATE
    now = service.now()
    read = partial(
        read_submission, submission.body, submission.media_type, service.basis, received=now.date()
    )
    study, fetched = with_facts(service, read) if submission.deliver else (read(), None)
    candidate = _prepare(service, submission, study, fetched, now)
    visit.touch(candidate.study.patient)
    with service.database.writing(Lock.INTAKE) as connection:
        _refuse_withdrawn(service, connection, candidate, fetched)
        job = _admit(service, connection, candidate)
        (entry,) = visit.entries(service.now())
        accesses.add(connection, [entry._replace(what=f"Task/{job.id}")])
    visit.is_logged = True
    is_new = job.id == candidate.job.id
    if is_new:
        if not service.settings.is_cluster:
            service.handoff.put(job.id, study)
        if service.settings.is_cluster or not submission.is_past:
            service.queue.send(job.id)
    log.info("job accepted" if is_new else "duplicate", job_id=job.id, revision=job.revision)
    return job


def rehearse(service: Service, submission: Submission) -> Study:
    """Refuse what `submit` would refuse for its content, and store nothing."""
    now = service.now()
    study = read_submission(submission.body, submission.media_type, service.basis, received=now.date())
    candidate = _prepare(service, submission, study, None, now)
    with service.database.reading() as connection:
        _refuse_withdrawn(service, connection, candidate, None)
        known = studies.find_live(connection, candidate.study.key)
        if known and known.patient != candidate.study.patient:
            _refuse_taken(jobs.of_study(connection, known.id))
    return study


def _prepare(
    service: Service, submission: Submission, study: Study, facts: bytes | None, now: datetime
) -> _Candidate:
    """The work and the refusals that need no lock."""
    identity = identify(study)
    check(study, submission.options)
    content_digest = study_digest(study)
    body = Content.of(submission.body)
    fetched = None if facts is None else Content.of(facts)
    options = msgspec.json.encode(submission.options, order="deterministic").decode()
    basis = service.packed_basis.manifest.digest
    accession = (identity.identifier_system, identity.identifier_value)
    live = LiveStudy(uuid.uuid4().hex, study_key(identity, content_digest), identity.patient, *accession)
    job = Job(
        id=uuid.uuid4().hex,
        study_id=live.id,
        revision=1,
        study_digest=content_digest,
        fingerprint=digest_of(f"{content_digest} {basis} {options}".encode()),
        issued=study.issued,
        preliminary=study.preliminary,
        caller=submission.caller,
        received_at=now,
        media_type=submission.media_type,
        submission=body.digest,
        fetched=fetched.digest if fetched else None,
        basis=basis,
        options=options,
        deliver=submission.deliver,
        due_at=now + RESEND_AFTER,
    )
    return _Candidate(live, job, [body, fetched] if fetched else [body], submission.is_past)


def _refuse_withdrawn(
    service: Service, connection: Connection, candidate: _Candidate, fetched: bytes | None
) -> None:
    """Another basis, day or set of fetched facts reads the same bytes otherwise, so they are read again."""
    new = candidate.job
    for withdrawal in withdrawals.of_patient(connection, candidate.study.patient):
        for old in jobs.of_study(connection, withdrawal.study_id):
            digests = {old.study_digest}
            with suppress(InputError, DamagedError):
                body, day = contents.read(connection, old.submission), new.received_at.date()
                digests.add(study_digest(read_submission(body, old.media_type, service.basis, fetched, day)))
            if new.study_digest in digests:
                raise ConflictError(
                    f"this study was withdrawn on {withdrawal.withdrawn_at:%Y-%m-%d}, as entered in error; "
                    "correct its patient or its content before sending it again",
                    "Bundle",
                )


def _admit(service: Service, connection: Connection, candidate: _Candidate) -> Job:
    earlier = _earlier_jobs(connection, candidate.study, service.now())
    if candidate.is_past and (held := _holding(candidate.job, earlier)):
        return held
    job = _place(candidate.job, earlier) if earlier else candidate.job
    if job.id != candidate.job.id:
        return job
    if jobs.count_unfinished(connection) >= service.settings.max_backlog:
        raise BacklogFullError
    if not earlier:
        studies.add(connection, candidate.study)
    contents.add_basis(connection, service.packed_basis)
    for content in candidate.contents:
        contents.add(connection, content)
    jobs.add(connection, job)
    return job


def _earlier_jobs(connection: Connection, study: LiveStudy, now: datetime) -> list[Job]:
    known = studies.find_live(connection, study.key)
    if known is None:
        return []
    earlier = jobs.of_study(connection, known.id)
    if known.patient == study.patient:
        return earlier
    _refuse_taken(earlier)
    # The other patient never got a result, so there is nothing to withdraw.
    studies.retire(connection, known.id, now)
    return []


def _refuse_taken(of_other_patient: list[Job]) -> None:
    if any(job.state is not State.FAILED for job in of_other_patient):
        raise ConflictError("the study's identifier is already in use under another patient", "Bundle")


def _holding(job: Job, earlier: list[Job]) -> Job | None:
    """The earlier job that took in the same study under the same options, whatever its basis."""
    for each in earlier:
        is_same = each.submission == job.submission or each.study_digest == job.study_digest
        if is_same and each.options == job.options and each.state is not State.FAILED:
            return each
    return None


def _place(job: Job, earlier: list[Job]) -> Job:
    """The earlier job that `job` duplicates, or else `job` as the study's next revision.

    Unfinished jobs count as if they were done, so the outcome does not depend on the workers' pace.
    """
    standing = [each for each in earlier if each.state is not State.FAILED]
    line = succession(standing)
    if line and is_outdated(job.issued, line[-1]):
        # It will replace nothing, and sending it yet again should not add yet another revision.
        matches = [each for each in standing if each not in line]
    else:
        matches = line[-1:]
    for match in matches:
        if match.fingerprint == job.fingerprint:
            return match
    last = earlier[-1]
    return msgspec.structs.replace(job, study_id=last.study_id, revision=last.revision + 1)
