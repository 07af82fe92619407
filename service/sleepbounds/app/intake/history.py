"""Reading what is stored that bears on a submission, for `admission` to decide on."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection

from sleepbounds.app.intake.admission import History, not_failed
from sleepbounds.app.intake.identity import identify, study_key
from sleepbounds.errors import InputError
from sleepbounds.fhir.submission.supplement import Supplement
from sleepbounds.record.revisions import current_of
from sleepbounds.store import Database, Lock, contents, studies, withdrawals
from sleepbounds.store.contents import DamagedError
from sleepbounds.store.studies import StudyRow
from sleepbounds.store.withdrawals import Withdrawal
from sleepbounds.store.work import jobs
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import Patient, PatientKey, Study, study_digest
from sleepbounds.study.patient_key import bare_value

Reader = Callable[[bytes, str], Study]
"""Reads bytes of a media type as the candidate was read: under its basis, on its day, with its facts."""


def history_of_bytes(connection: Connection, digest: str) -> History:
    """All that can be known before a submission is read."""
    live, withdrawn = [], None
    for job in jobs.with_submission(connection, digest):
        if withdrawal := withdrawals.of_study(connection, job.study_id):
            withdrawn = withdrawal
        else:
            live.append(job)
    return History(live, withdrawn)


class _Reading(NamedTuple):
    patient: Patient | None = None
    clinical_digest: str | None = None
    digest: str | None = None


class _UnreadError(Exception):
    def __init__(self, revisions: list[Job]) -> None:
        self.revisions = revisions


@contextmanager
def consulting_history(
    database: Database, row: StudyRow, job: Job, study: Study, read: Reader, *locks: Lock
) -> Iterator[tuple[Connection, History]]:
    """The history, and the connection on which it holds. With `locks`, that is a transaction.

    `row` and `job` are those that the study would get if it were new. Stored bytes are never parsed under
    a lock: where some must be, the transaction is given up and begun again afterwards.
    """
    readings: dict[str, _Reading] = {}
    while True:
        try:
            with database.writing(*locks) if locks else database.reading() as connection:
                yield connection, _history_of(connection, row, job, study, readings)
                return
        except _UnreadError as unread:
            for old in unread.revisions:
                if old.submission not in readings:
                    readings[old.submission] = _read_again(database, old, read)


def _history_of(
    connection: Connection, row: StudyRow, job: Job, study: Study, readings: Mapping[str, _Reading]
) -> History:
    of_bytes = history_of_bytes(connection, job.submission)
    known, revisions = live_study(connection, row.key)
    latest = next(reversed(not_failed(revisions)), None)
    again = _Reading()
    if latest and latest.study_digest != job.study_digest:
        _require([latest], readings)
        again = readings[latest.submission]
    withdrawn = of_bytes.withdrawal or _withdrawal_of(connection, row, job, study, readings)
    alike = latest if again.digest == job.study_digest else None
    return History(of_bytes.same_bytes, withdrawn, known, revisions, again.patient, alike=alike)


def of_person(connection: Connection, history: History, study: Study, person: Collection[str]) -> History:
    """The history, with what follows from all the keys of the study's patient."""
    return history._replace(person=person, has_twin=_has_twin(connection, study, person))


def _has_twin(connection: Connection, study: Study, person: Collection[str]) -> bool:
    if study.identifier or not study.start:
        return False
    identity = identify(study)
    twins = (replace(identity, patient=other) for other in person if other != identity.patient)
    return any(studies.find_live(connection, study_key(twin, content_digest="")) for twin in twins)


def current_revision(connection: Connection, study_id: str) -> Job | None:
    """A job that has not ended yet counts as a revision."""
    return _current_among(jobs.of_study(connection, study_id))


def _current_among(revisions: Sequence[Job]) -> Job | None:
    standing = not_failed(revisions)
    return current_of(standing) if standing else None


def live_study(connection: Connection, key: str) -> tuple[StudyRow | None, list[Job]]:
    known = studies.find_live(connection, key)
    return known, jobs.of_study(connection, known.id) if known else []


def inherited(connection: Connection, revisions: Sequence[Job]) -> Supplement:
    """What a new scoring takes over from these revisions: the EHR's answer, and the added facts."""
    if not (current := _current_among(revisions)):
        return Supplement(ehr_asked=False)
    return replace(supplement_of(connection, current), made_final=None, amended_by=())


def supplement_of(connection: Connection, job: Job) -> Supplement:
    if job.fetched is None:
        return Supplement(ehr_asked=False)
    return msgspec.json.decode(contents.read(connection, job.fetched), type=Supplement)


def _withdrawal_of(
    connection: Connection, row: StudyRow, job: Job, study: Study, readings: Mapping[str, _Reading]
) -> Withdrawal | None:
    # A file's study may have been withdrawn before its bare record number took the site's authority.
    bare = f"|{bare_value(PatientKey(row.patient))}" if row.identifier_value else None
    for withdrawal in withdrawals.of_patient(connection, row.patient, bare):
        revisions = jobs.of_study(connection, withdrawal.study_id)
        if any(old.study_digest == job.study_digest for old in revisions):
            return withdrawal
        if alike := _possibly_alike(revisions, job):
            _require(alike, readings)
            if _clinical_digest(study) in {readings[old.submission].clinical_digest for old in alike}:
                return withdrawal
    return None


def _possibly_alike(revisions: list[Job], job: Job) -> list[Job]:
    """Digests tell two scorings apart only under one basis, since another may read the bytes otherwise."""
    different = {
        old.submission
        for old in revisions
        if old.basis == job.basis and old.scoring_digest not in (None, job.scoring_digest)
    }
    return [old for old in revisions if old.submission not in different]


def _require(revisions: list[Job], readings: Mapping[str, _Reading]) -> None:
    if any(old.submission not in readings for old in revisions):
        raise _UnreadError(revisions)


def _read_again(database: Database, old: Job, read: Reader) -> _Reading:
    with suppress(InputError, DamagedError):
        with database.reading() as connection:
            body = contents.read(connection, old.submission)
        study = read(body, old.media_type)
        return _Reading(study.patient, _clinical_digest(study), study_digest(study))
    return _Reading()


def scoring_digest(study: Study) -> str:
    """A digest of the part of a study that depends neither on the EHR nor on the day when it is read."""
    return study_digest(Study(study.recordings, identifier=study.identifier))


def _clinical_digest(study: Study) -> str:
    """A digest of the scoring, facts and accession number. Only a change to these is a correction."""
    facts = replace(study.facts, unrecognised_conditions=0)
    return study_digest(Study(study.recordings, study.day, facts, identifier=study.identifier))
