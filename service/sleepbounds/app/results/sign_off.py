"""What a physician puts their name to: that they have reviewed a revision, and a rule's paperwork."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from sleepbounds.app.intake.admission import StaleError, not_failed
from sleepbounds.app.patients.acting import Grounds, act
from sleepbounds.app.patients.holds import doubts_of
from sleepbounds.app.results.stored_reports import StoredReport
from sleepbounds.app.service import Service
from sleepbounds.errors import ConflictError, UnsoundError, quoted
from sleepbounds.record.entries import ActEntry, Attestation, Retraction, Review
from sleepbounds.record.revisions import current_of
from sleepbounds.store import Lock, acts, withdrawals, worklist
from sleepbounds.store.work import jobs


def review(service: Service, report: StoredReport, caller: str) -> None:
    """Mark this revision as reviewed. A repeat by the same person changes nothing."""
    entry = report.entry
    with _signing(service, report) as (connection, done):
        if not any(
            (each.report_id, each.caller) == (entry.id, caller) for each in acts.standing(done, Review)
        ):
            grounds = Grounds(caller, f"revision {entry.revision} was reviewed", service.now())
            act(connection, Review, grounds, entry.study.patient, study_id=entry.study_id, report_id=entry.id)
            worklist.refresh_unreviewed(connection, report.record.number)


def attest(service: Service, report: StoredReport, rule: str, items: Collection[str], caller: str) -> None:
    """Vouch for some of a rule's paperwork, each item in the rule's words. A repeat changes nothing."""
    entry, ruling = report.entry, report.result.decisions.get(rule)
    if unknown := [item for item in items if ruling is None or item not in ruling.paperwork]:
        raise UnsoundError(f"this rule does not ask for {quoted(unknown[0])}")
    with _signing(service, report) as (connection, done):
        attested = {each.reason for each in acts.standing(done, Attestation) if each.rule == rule}
        about = {"study_id": entry.study_id, "report_id": entry.id, "rule": rule}
        for item in dict.fromkeys(items):
            if item not in attested:
                grounds = Grounds(caller, item, service.now())
                act(connection, Attestation, grounds, entry.study.patient, **about)


def retract(service: Service, report: StoredReport, attestation_id: str, caller: str) -> None:
    """Take an attestation back. A repeat changes nothing."""
    with _signing(service, report) as (connection, done):
        for each in acts.standing(done, Attestation):
            if each.id == attestation_id:
                grounds = Grounds(caller, each.reason, service.now())
                act(connection, Retraction, grounds, each.patient, study_id=each.study_id, undoes=each.id)


@contextmanager
def _signing(service: Service, report: StoredReport) -> Iterator[tuple[Connection, list[ActEntry]]]:
    """Gives the study's acts, and keeps new revisions out meanwhile. A queued revision counts as newer."""
    study_id = report.entry.study_id
    with service.database.writing(Lock.INTAKE) as connection:
        if withdrawals.of_study(connection, study_id):
            raise ConflictError("this study has been withdrawn")
        if doubts_of(connection, study_id):
            raise ConflictError("this study is held until it is known who its patient is")
        if current_of(not_failed(jobs.of_study(connection, study_id))).id != report.entry.id:
            raise StaleError
        yield connection, acts.of_study(connection, study_id)
