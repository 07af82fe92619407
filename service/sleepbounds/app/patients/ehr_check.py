"""Asking the EHR who a result's patient is: once, for every route and card."""

from datetime import timedelta

import msgspec
import structlog
from msgspec.structs import replace
from sqlalchemy import Connection

from sleepbounds.app.amending.asking_again import revise_for_chart
from sleepbounds.app.operations.logs import describe
from sleepbounds.app.patients.acting import Grounds, act
from sleepbounds.app.patients.claims import MAX_KEYS, births_disagree
from sleepbounds.app.patients.holds import CHECKER, doubts_of, hold, undo_holds
from sleepbounds.app.patients.merges import follow_links, is_fit_to_join
from sleepbounds.app.patients.survivors import surviving
from sleepbounds.app.results.stored_reports import StoredReport, stored_report
from sleepbounds.app.service import Service
from sleepbounds.ehr.dispatch import Addressee
from sleepbounds.ehr.failures import EhrError, RefusedError, TransientError
from sleepbounds.ehr.patients import NOT_REGISTERED, Chart, DoubtError, find_chart
from sleepbounds.fhir.submission.references import record_numbers
from sleepbounds.record.entries import KeyLink
from sleepbounds.store import Lock, UnavailableError, acts, patients
from sleepbounds.store.work import identity_checks
from sleepbounds.study import Patient
from sleepbounds.study.patient_key import keys_contradict

LONGEST_WAIT_S = 60

log = structlog.get_logger()


def check_next(service: Service) -> bool:
    """Make the check that has been due longest, and say whether there was one."""
    with service.database.reading() as connection:
        due = identity_checks.next_due(connection, service.now())
    if due is None:
        return False
    wait_s = float(min(2**due.attempts, LONGEST_WAIT_S))
    try:
        report = stored_report(service, due.report_id)
        assert report, "the check was asked for with the record"
        _check(service, report)
        return True
    except UnavailableError:
        raise
    except Exception as error:
        log.warning(
            "identity not checked", reason=str(error) if isinstance(error, EhrError) else describe(error)
        )
        wait_s = max(wait_s, error.wait_s) if isinstance(error, TransientError) else wait_s
    with service.database.writing() as connection:
        identity_checks.postpone(connection, due, service.now(), timedelta(seconds=wait_s))
    return True


def addressee_of(service: Service, report: StoredReport) -> Addressee:
    """Whom to send a result to. Raises EhrError if its study is held, or the EHR cannot be asked."""
    with service.database.reading() as connection:
        # A resend asks again for a patient who was not registered. No other doubt goes away by itself.
        if not set(doubts_of(connection, report.entry.study_id)).issubset(NOT_REGISTERED):
            _refuse_held(connection, report)
        stored = identity_checks.addressee(connection, report.entry.study_id, report.entry.id)
        patient = _surviving(service, connection, report)
    addressee = Addressee.parse(stored) if stored else None
    if addressee is None or addressee.patient.key != patient.key:
        addressee = _check(service, report)
    with service.database.reading() as connection:
        _refuse_held(connection, report)
    return addressee


def addressee_as_sent(service: Service, report: StoredReport, stored: str | None) -> Addressee:
    """Where a result went. Release 0.1.0 did not note that, so then the chart is looked up."""
    if stored:
        return Addressee.parse(stored)
    assert report.heading.patient
    try:
        return Addressee(
            report.heading.patient, find_chart(service.ehr, report.heading) if service.ehr else None
        )
    except RefusedError as error:
        chart = error.chart if isinstance(error, DoubtError) else None
        return Addressee(report.heading.patient, chart, str(error))


def _refuse_held(connection: Connection, report: StoredReport) -> None:
    if doubts := doubts_of(connection, report.entry.study_id):
        raise RefusedError(f"held: {'; '.join(doubts)}")


def _surviving(service: Service, connection: Connection, report: StoredReport) -> Patient:
    assert report.heading.patient, "the service takes no study without one"
    return surviving(service, connection, report.heading.patient)


def _check(service: Service, report: StoredReport) -> Addressee:
    with service.database.reading() as connection:
        patient = _surviving(service, connection, report)
    chart, refusal = None, None
    try:
        chart = find_chart(service.ehr, replace(report.heading, patient=patient)) if service.ehr else None
    except DoubtError as doubt:
        chart, refusal = doubt.chart, doubt
    except RefusedError as error:
        if not error.is_write_only:
            raise
        return _answered(service, report, Addressee(patient, None, str(error)))
    with service.database.writing(Lock.INTAKE) as connection:
        grounds = Grounds(CHECKER, str(refusal), service.now())
        is_held = refusal and hold(connection, report.entry.study_id, grounds)
        if chart and not is_held:
            found = Grounds(CHECKER, "the EHR now has the patient", service.now())
            undo_holds(connection, report.entry.study_id, found, NOT_REGISTERED)
            _learn(connection, chart, Grounds(CHECKER, "the EHR's Patient says so", service.now()))
            patient = _surviving(service, connection, report)
        is_held = is_held or bool(doubts_of(connection, report.entry.study_id))
    if (
        chart
        and not (is_held or chart.unread)
        and revise_for_chart(service, report.entry.id, chart.recipient.patient)
    ):
        raise TransientError("the result is being revised with the facts of its patient's chart")
    return _answered(service, report, Addressee(patient, chart, str(refusal or "")))


def _answered(service: Service, report: StoredReport, addressee: Addressee) -> Addressee:
    """Without a chart nothing is kept, so that a resend asks again."""
    kept = msgspec.json.encode(addressee).decode() if addressee.chart else None
    with service.database.writing() as connection:
        identity_checks.answer(connection, report.entry.study_id, report.entry.id, kept)
    return addressee


def _learn(connection: Connection, chart: Chart, grounds: Grounds) -> None:
    """Join the chart's record numbers to its id, and follow its merges."""
    for each in (*chart.merged, chart):
        key = each.recipient.patient
        for number in filter(is_fit_to_join, record_numbers(each.identifiers)[:MAX_KEYS]):
            if _is_free_for(connection, number, key):
                act(connection, KeyLink, grounds, key, other=number)
    old = [*(each.recipient.patient for each in chart.merged), *chart.replaces[:MAX_KEYS]]
    follow_links(connection, [(key, chart.recipient.patient) for key in old], grounds)


def _is_free_for(connection: Connection, number: str, key: str) -> bool:
    """Whether to link the number to the key: not if it is or was linked, or two people seem to share it."""
    ours, theirs = patients.person(connection, key), patients.person(connection, number)
    if ours == theirs:
        return False
    earlier = acts.of_keys(connection, theirs)
    if acts.standing(earlier, KeyLink) or any(
        (each.patient, each.other) == (key, number) for each in earlier
    ):
        return False
    # A sender's own id for the patient does not contradict the EHR's.
    numbers = ([each for each in keys if "|" in each] for keys in (ours, theirs))
    births = (patients.births(connection, keys) for keys in (ours, theirs))
    return not (len(theirs) > 1 and keys_contradict(*numbers)) and not births_disagree(*births)
