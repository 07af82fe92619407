"""What a submission is, given what is stored: a retry, a duplicate, a new revision or a conflict.

These are pure functions. Unfinished jobs count as if they were done, so the outcome does not depend on how
fast the workers are.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sleepbounds.analysis import Options
from sleepbounds.errors import ConflictError, InputError, InUseError
from sleepbounds.fhir.submission.references import are_different_people
from sleepbounds.record.revisions import current_of, is_outdated, succession
from sleepbounds.store.studies import StudyRow
from sleepbounds.store.withdrawals import Withdrawal
from sleepbounds.store.work.jobs import Job, JobState
from sleepbounds.study import Patient


class NothingToAmendError(InputError):
    """The study is unknown or withdrawn, or all its jobs have failed."""


class StaleError(ConflictError):
    """The study has been revised since the revision that the caller saw."""

    def __init__(self, cause: str = "this study has been revised since", place: str | None = None) -> None:
        super().__init__(cause, place)


class Candidate(NamedTuple):
    job: Job
    """As it would be stored if its study were new."""
    patient: Patient
    is_past: bool = False
    """Whether it comes from a bulk import of past studies."""


class History(NamedTuple):
    """What is stored that bears on a candidate."""

    same_bytes: Sequence[Job] = ()
    """The jobs of live studies that were sent as the very same bytes."""
    withdrawal: Withdrawal | None = None
    """The withdrawal of a study with the same content."""
    study: StudyRow | None = None
    """The live study that has the candidate's identifier, start or content."""
    revisions: Sequence[Job] = ()
    patient: Patient | None = None
    """The latest revision's patient, if that revision differs from the candidate."""
    person: Collection[str] = ()
    """The other keys of the candidate's patient."""
    alike: Job | None = None
    """The latest revision, if its bytes now read as the candidate does, such as after a new code map."""
    has_twin: bool = False
    """Whether a study with no identifier and the same start is live under another key of `person`."""


class Repeat(NamedTuple):
    """A retry or a duplicate. Nothing new is stored, and the earlier job answers."""

    job: Job


class NewRevision(NamedTuple):
    study_id: str
    revision: int


class NewStudy(NamedTuple):
    displaces: str | None = None
    """Another patient's study with the same identifier. It has no result, so it need not be withdrawn."""


def admit(candidate: Candidate, history: History) -> Repeat | NewRevision | NewStudy:
    """Raises ConflictError."""
    job, revisions = candidate.job, not_failed(history.revisions)
    line = succession(revisions)
    # An imported result was made without the EHR's facts, so its sender's own post may still add them.
    adds_facts = [each for each in line[-1:] if job.fetched and not each.deliver]
    if (retried := retry_of(job.chosen, history.same_bytes)) and retried not in adds_facts:
        return Repeat(retried)
    if history.withdrawal:
        raise withdrawn_error(history.withdrawal)
    if history.study is None and history.has_twin:
        raise ConflictError(
            "this night has no accession number, and is stored under another of the patient's keys; "
            "send it under that key, or withdraw the stored study first",
            "Bundle",
        )
    if history.study is None:
        return NewStudy()
    if history.study.patient not in (candidate.patient.key, *history.person):
        if revisions:
            raise InUseError("the study's identifier is already in use under another patient", "Bundle")
        return NewStudy(displaces=history.study.id)
    old = history.patient
    if (
        old
        and old.key == candidate.patient.key
        and are_different_people(old, candidate.patient, history.person)
    ):
        cause = "this study is stored under the same patient id with another record number or server"
        raise ConflictError(cause, "Bundle")

    for each in reversed(revisions):
        if _is_duplicate(job, each, history.alike) and (
            each not in adds_facts or each.study_digest == job.study_digest
        ):
            return Repeat(each)
    if candidate.is_past and line and line[-1].deliver and not is_outdated(job.issued, line[-1]):
        # An archive's copy is not delivered, so it must not displace a result that the EHR may hold.
        raise ConflictError(
            "the service already has another scoring of this study; submit it instead", "Bundle"
        )
    return NewRevision(history.study.id, history.revisions[-1].revision + 1)


class Amendable(NamedTuple):
    """What is stored that bears on an amendment."""

    study: StudyRow | None
    """None unless it is live."""
    revisions: Sequence[Job]
    requests: Mapping[str, Sequence[str]]
    """By job id, the digests of the amendments that it holds."""


def revision_to_amend(stored: Amendable, request: str, patients: Collection[str] | None) -> Repeat | Job:
    """The current revision, unless this request was made before. `patients` are those whom it can mean."""
    revisions = not_failed(stored.revisions)
    if stored.study is None or not revisions:
        raise NothingToAmendError("no result of this study is in force")
    if patients is not None and stored.study.patient not in patients:
        raise ConflictError("this study is filed under another patient")
    # A late resend must not be applied to a scoring that has come since.
    made = next((each for each in revisions if request in stored.requests[each.id]), None)
    return Repeat(made) if made else current_of(revisions)


def admit_amendment(
    stored: Amendable, current: Job, amended: Job, *, afresh: bool = False
) -> Repeat | NewRevision:
    """An amendment makes no revision if it is outdated, or changes nothing and is not to run `afresh`."""
    if (amended.study_digest == current.study_digest and not afresh) or is_outdated(amended.issued, current):
        return Repeat(current)
    return NewRevision(current.study_id, stored.revisions[-1].revision + 1)


def retry_of(options: Options, same_bytes: Sequence[Job]) -> Job | None:
    """The job that the same bytes made with the same options, whatever has been upgraded or sent since."""
    return next(
        (each for each in reversed(not_failed(same_bytes)) if options.were_given_for(each.chosen)), None
    )


def withdrawn_error(withdrawal: Withdrawal) -> ConflictError:
    return ConflictError(
        f"this study was withdrawn on {withdrawal.withdrawn_at:%Y-%m-%d}, as entered in error; "
        "correct its patient or its content before sending it again",
        "Bundle",
    )


def _is_duplicate(job: Job, earlier: Job, alike: Job | None) -> bool:
    """The same study in other bytes, with the same options. What the EHR has charted since is no matter."""
    digests = {job.study_digest, job.submitted_digest} - {None}
    if earlier is not alike and digests.isdisjoint((earlier.study_digest, earlier.submitted_digest)):
        return False
    new, old = job.chosen, earlier.chosen
    return new.were_given_for(old) or new.resolved == old.resolved


def not_failed(jobs: Sequence[Job]) -> list[Job]:
    """A failed job counts for nothing, so sending its study again starts a new try."""
    return [each for each in jobs if each.state is not JobState.FAILED]
