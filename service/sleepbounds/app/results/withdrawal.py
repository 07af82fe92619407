"""Withdrawing a study that should never have been filed, and undoing that.

When `withdraw` returns, the withdrawal is on disk and in force. Only a worker has the key to seal it,
and does so at its next sweep.
"""

import uuid
from typing import NamedTuple

import structlog
from sqlalchemy import Connection

from sleepbounds.app.intake.admission import StaleError
from sleepbounds.app.intake.history import current_revision
from sleepbounds.app.patients.acting import Grounds, act, checked_reason
from sleepbounds.app.patients.holds import SENT_UNDER_TWO, doubts_of, hold
from sleepbounds.app.results.stored_reports import REPORT_ID
from sleepbounds.app.service import Service
from sleepbounds.errors import ConflictError, InputError, quoted
from sleepbounds.record.entries import ActEntry, Reinstatement
from sleepbounds.store import Lock, acts, patients, studies, withdrawals, worklist
from sleepbounds.store.withdrawals import Withdrawal
from sleepbounds.store.work import deliveries, jobs

log = structlog.get_logger()


class UnknownStudyError(InputError):
    """Nothing is stored under that name."""


class StudyName(NamedTuple):
    patient: str
    """`Patient/<id>`, `<system>|<value>`, or a bare id or record number."""
    identifier: str
    """`<system>|<value>`, or an accession number alone."""


def withdraw(
    service: Service, study: str | StudyName, reason: str, caller: str, seen: str | None = None
) -> Withdrawal:
    """Withdraw every revision of a study, given any report's id or its name. A repeat changes nothing.

    `seen` is the revision that a person had in view, which must still be current.
    """
    reason = checked_reason(reason)
    with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
        study_id = find_study(connection, study)
        if earlier := withdrawals.of_study(connection, study_id):
            return earlier
        if seen and (current := current_revision(connection, study_id)) and current.id != seen:
            raise StaleError
        now = service.now()
        patient, last_record = studies.withdraw(connection, study_id, now)
        withdrawal = Withdrawal(uuid.uuid4().hex, study_id, patient, caller, reason, now, last_record)
        withdrawals.add(connection, withdrawal)
        worklist.refresh_unreviewed(connection, last_record)
        jobs.fail_unfinished(connection, study_id, now, "the study was withdrawn")
        deliveries.add_withdrawal(connection, study_id, now)
    log.info("study withdrawn", withdrawal_id=withdrawal.id)
    return withdrawal


def reinstate(service: Service, study: str | StudyName, reason: str, caller: str) -> ActEntry:
    """Undo a mistaken withdrawal, and deliver the result again. A repeat changes nothing."""
    grounds = Grounds.given(caller, reason, service.now())
    with service.database.writing(Lock.INTAKE, Lock.CHAIN) as connection:
        row = studies.find(connection, find_study(connection, study))
        if (withdrawal := withdrawals.of_study(connection, row.id)) is None:
            if earlier := acts.standing(acts.of_study(connection, row.id), Reinstatement):
                return earlier[-1]
            raise ConflictError("this study is not withdrawn")
        if studies.find_live(connection, row.key):
            raise ConflictError(
                "another study has been filed under its identifier since; withdraw that first"
            )
        studies.reinstate(connection, row.id, withdrawal.last_record)
        deliveries.add_current(connection, row.id, service.settings.routes, grounds.now, again=True)
        made = act(connection, Reinstatement, grounds, row.patient, study_id=row.id, undoes=withdrawal.id)
        worklist.refresh_unreviewed(connection, withdrawal.last_record)
        keys = patients.keys_of_study(connection, row.id) | {row.patient}
        if not doubts_of(connection, row.id) and patients.are_several(connection, keys):
            hold(connection, row.id, grounds._replace(reason=SENT_UNDER_TWO))
    log.info("study reinstated", withdrawal_id=withdrawal.id)
    return made


def find_study(connection: Connection, study: str | StudyName, *, withdrawn: bool = False) -> str:
    """Where a name is both a live and a withdrawn study's, `withdrawn` says which is meant."""
    return (
        _named(connection, study, withdrawn)
        if isinstance(study, StudyName)
        else _of_report(connection, study)
    )


def _of_report(connection: Connection, report_id: str) -> str:
    report_id = report_id.removeprefix("DiagnosticReport/")
    job = jobs.find(connection, report_id) if REPORT_ID.fullmatch(report_id) else None
    if job is None:
        raise UnknownStudyError(f"no report has the id {quoted(report_id)}")
    return job.study_id


def _named(connection: Connection, name: StudyName, withdrawn: bool) -> str:
    """The live study of that name, or else the last one that was withdrawn."""
    found = studies.numbered(connection, patients.meant_by(connection, name.patient), name.identifier)
    if len({each.identifier_system for each in found}) > 1:
        raise InputError(f"several systems have a study {quoted(name.identifier)}; write SYSTEM|VALUE")
    if patients.are_several(connection, {each.patient for each in found}):
        raise InputError(patients.SEVERAL_PATIENTS)
    if not found:
        raise UnknownStudyError(f"{quoted(name.patient)} has no study {quoted(name.identifier)}")
    wanted = [each for each in found if withdrawn and withdrawals.of_study(connection, each.id)]
    return (wanted or found)[-1].id
