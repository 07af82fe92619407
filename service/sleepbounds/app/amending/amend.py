"""Amending a study: a new revision of its stored submission, with a new supplement."""

import uuid
from collections.abc import Callable
from typing import NamedTuple

import msgspec
import structlog
from msgspec.structs import replace
from sqlalchemy import Connection

from sleepbounds.analysis import Basis, Options, check
from sleepbounds.app.access.access_log import Access
from sleepbounds.app.intake.admission import (
    Amendable,
    NewRevision,
    Repeat,
    admit_amendment,
    revision_to_amend,
)
from sleepbounds.app.intake.history import supplement_of
from sleepbounds.app.intake.submit import Accepted, add_job, log_acceptance
from sleepbounds.app.jobs.sweeper import RESEND_AFTER
from sleepbounds.app.service import Service
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.record.access import Interaction
from sleepbounds.store import Lock, contents, patients, studies
from sleepbounds.store.contents import Content
from sleepbounds.store.work import jobs
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import Study, study_digest

log = structlog.get_logger()


class Amendment(NamedTuple):
    request: str
    """A digest of what was sent, by which a resend is known."""
    change: Callable[[Job, Supplement], Supplement]
    """From the current revision and its supplement to the new supplement. It may be called again."""
    patient: str | None = None
    """Whom the sender says it is about. Another patient's study is refused."""
    delivers: bool = True
    """Whether even an imported study is delivered from now on."""
    afresh: Options | None = None
    """Analyse under today's basis with these options, even if the study reads the same."""


def amend(service: Service, study_id: str, amendment: Amendment, access: Access) -> Accepted:
    """When this returns, the job and the access event are on disk. The caller must log any refusal.

    Raises NothingToAmendError, ConflictError and BacklogFullError.
    """
    access.interaction = Interaction.UPDATE
    while (amended := _attempt(service, study_id, amendment, access)) is None:
        pass
    access.is_logged = True
    if amended.is_new:
        service.queue.send(amended.job.id)
    event = "job accepted" if amended.is_new else "duplicate"
    log.info(event, job_id=amended.job.id, revision=amended.job.revision)
    return amended


def _attempt(service: Service, study_id: str, amendment: Amendment, access: Access) -> Accepted | None:
    """The submission is read outside the lock. None means that the study changed meanwhile."""
    supplements: dict[str, Supplement] = {}
    with service.database.reading() as connection:
        _, target = _target(connection, study_id, amendment, supplements)
    made = (
        _revised(service, target, supplements[target.id], amendment, access)
        if isinstance(target, Job)
        else None
    )
    with service.database.writing(Lock.INTAKE) as connection:
        stored, target_now = _target(connection, study_id, amendment, supplements)
        assert stored.study
        if isinstance(target_now, Repeat):
            amended = Accepted(target_now.job, is_new=False)
        elif not isinstance(target, Job) or target.id != target_now.id:
            return None
        elif made and isinstance(
            admission := admit_amendment(stored, target_now, made.job, afresh=bool(amendment.afresh)),
            NewRevision,
        ):
            amended = Accepted(add_job(service, connection, stored.study, made.job, admission), is_new=True)
            contents.add(connection, made.supplement)
            if amendment.afresh:
                contents.add_basis(connection, service.packed_basis)
        else:
            amended = Accepted(target_now, is_new=False)
        access.patients = {stored.study.patient: None}
        log_acceptance(service, connection, access, amended.job)
    return amended


def _target(
    connection: Connection, study_id: str, amendment: Amendment, supplements: dict[str, Supplement]
) -> tuple[Amendable, Repeat | Job]:
    """`supplements` gains that of each revision, by job id, so that none is read twice."""
    revisions = jobs.of_study(connection, study_id)
    supplements |= {
        each.id: supplement_of(connection, each) for each in revisions if each.id not in supplements
    }
    requests = {each.id: supplements[each.id].amended_by for each in revisions}
    stored = Amendable(studies.find_live_by_id(connection, study_id), revisions, requests)
    named = amendment.patient
    meant = patients.meant_by(connection, named) if named else None
    return stored, revision_to_amend(stored, amendment.request, meant)


def basis_of(service: Service, job: Job) -> Basis:
    with service.database.reading() as connection:
        manifest = contents.read_manifest(connection, job.basis)
    return service.archive.basis(manifest)


def read_with(service: Service, job: Job, supplement: Supplement) -> Study:
    return service.archive.reader(job, basis_of(service, job))(supplement)


class _Revised(NamedTuple):
    job: Job
    supplement: Content


def _revised(
    service: Service, current: Job, old: Supplement, amendment: Amendment, access: Access
) -> _Revised | None:
    """None if the supplement stays as it is."""
    assert access.caller
    now = service.now()
    new = amendment.change(current, old)
    if new == old and not amendment.afresh:
        return None
    data = msgspec.json.encode(replace(new, amended_by=(*old.amended_by, amendment.request)))
    basis = service.basis if amendment.afresh else basis_of(service, current)
    read = service.archive.reader(replace(current, received_at=now), basis)
    study = read(new)
    check(study, current.chosen)
    supplement = Content.of(data)
    job = Job(
        id=uuid.uuid4().hex,
        study_id=current.study_id,
        revision=current.revision,
        study_digest=study_digest(study),
        issued=study.issued,
        preliminary=study.preliminary,
        caller=access.caller,
        received_at=now,
        media_type=current.media_type,
        submission=current.submission,
        fetched=supplement.digest,
        basis=service.packed_basis.manifest.digest if amendment.afresh else current.basis,
        options=msgspec.json.encode(amendment.afresh).decode() if amendment.afresh else current.options,
        deliver=current.deliver or amendment.delivers,
        due_at=now + RESEND_AFTER,
        submitted_digest=current.submitted_digest or current.study_digest,
    )
    return _Revised(job, supplement)
