"""Handling an HL7 message from a sleep system. Its effect is on disk before it is acknowledged."""

from contextlib import suppress
from datetime import datetime
from itertools import takewhile

import msgspec
import structlog
from msgspec.structs import replace

from sleepbounds.analysis import Options, check, parse_options
from sleepbounds.app.access.access_log import Access, log_access, logged
from sleepbounds.app.amending.amend import Amendment, amend
from sleepbounds.app.amending.late_facts import add_facts
from sleepbounds.app.intake.admission import NothingToAmendError
from sleepbounds.app.intake.history import supplement_of
from sleepbounds.app.intake.identity import identify, study_key
from sleepbounds.app.intake.submit import BacklogFullError, Submission, submit
from sleepbounds.app.patients.merges import merge
from sleepbounds.app.results.withdrawal import StudyName, UnknownStudyError, withdraw
from sleepbounds.app.service import Service
from sleepbounds.errors import ConflictError, InputError, InUseError, UnsoundError, quoted
from sleepbounds.fhir.submission.added import Added
from sleepbounds.fhir.submission.fetched import Fetched, MadeFinal
from sleepbounds.hl7 import Site
from sleepbounds.hl7.ack import Answer, ErrorCode
from sleepbounds.hl7.inbound.identity import subject_as_written
from sleepbounds.hl7.inbound.merges import is_merge, merges_in
from sleepbounds.hl7.inbound.observations import ObxStatus
from sleepbounds.hl7.inbound.read import (
    check_identity,
    draft_facts,
    draft_identity,
    draft_report,
    is_order_of_score,
)
from sleepbounds.hl7.inbound.report import (
    Purpose,
    Report,
    UnsupportedMessageError,
    is_test_message,
    read_report,
)
from sleepbounds.hl7.parsing import Message, control_id_of, parse
from sleepbounds.ingest.basis import hl7_site
from sleepbounds.ingest.reading import HL7_V2
from sleepbounds.record import StudyIdentity, digest_of
from sleepbounds.record.access import AccessOutcome, Interaction
from sleepbounds.record.revisions import current_of, is_outdated
from sleepbounds.store import Lock, UnavailableError, patients, rejected, studies, withdrawals
from sleepbounds.store.contents import Content
from sleepbounds.store.rejected import Rejected
from sleepbounds.store.search import chosen
from sleepbounds.store.work import jobs
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import Draft, Recording, Study, StudyType, assemble

_CALL = "HL7 v2 message"
_ID_LENGTH = 16
_FAULTS: dict[type[InputError], ErrorCode] = {
    UnsupportedMessageError: ErrorCode.MESSAGE_TYPE,
    ConflictError: ErrorCode.DUPLICATE_KEY,
    InUseError: ErrorCode.DUPLICATE_KEY,
}

log = structlog.get_logger()


def receive(
    service: Service,
    data: bytes,
    caller: str,
    address: str | None = None,
    received_at: datetime | None = None,
) -> Answer:
    """Never raises. A message that gets an error is kept, and its retry gives the first `received_at`."""
    message = Rejected(
        digest_of(data)[:_ID_LENGTH], received_at or service.now(), caller, control_id_of(data)
    )
    access = Access(caller, _CALL, Interaction.CREATE, address, message.control_id)
    with structlog.contextvars.bound_contextvars(message_id=message.id, caller=caller):
        try:
            answer = _answer(service, data, access)
            _update_rejected(service, data, answer, message)
        except BacklogFullError:
            answer = Answer("the backlog is full; send it again later", ErrorCode.INTERNAL, try_again=True)
        except UnavailableError as error:
            log.warning("database unavailable", reason=str(error))
            answer = Answer(
                "the database is unavailable; send it again later", ErrorCode.INTERNAL, try_again=True
            )
        log.info("message answered", code=answer.code, error=answer.fault and answer.fault.value[0])
    return answer


def note_refused_sender(service: Service, address: str, reason: str) -> None:
    log.warning("sender refused", address=address, reason=reason)
    with suppress(UnavailableError):
        access = Access(None, "MLLP connection", Interaction.CREATE, address)
        log_access(service, access, AccessOutcome.REFUSED, reason)


def _answer(service: Service, data: bytes, access: Access) -> Answer:
    try:
        with logged(service, access):
            return _take(service, data, access)
    except InputError as error:
        place = None if error.place == "Bundle" else error.place
        return Answer(error.cause, _FAULTS.get(type(error), ErrorCode.DATA), place)
    except (BacklogFullError, UnavailableError):
        raise
    except Exception:
        # Do not ask for a retry: the sender would hold back all its later messages behind this one.
        log.exception("message failed")
        return Answer("the service failed on this message; see its log", ErrorCode.INTERNAL)


def _take(service: Service, data: bytes, access: Access) -> Answer:
    assert access.caller
    site, options = hl7_site(service.basis), parse_options({}, service.basis)
    if is_merge(message := parse(data)):
        return Answer(_merge(service, data, message, site, access))
    with service.database.reading() as connection:
        is_resend = bool(jobs.with_submission(connection, digest_of(data)))
    if not is_resend and (answer := _unless_result(service, data, site, options, access)):
        return answer
    job = submit(service, Submission(data, HL7_V2, access.caller, options, access=access))
    return Answer(f"stored as Task/{job.id}", supersedes=True)


def _merge(service: Service, data: bytes, message: Message, site: Site, access: Access) -> str:
    assert access.caller
    pairs = merges_in(message, site)
    if is_test_message(message.header):
        return "test message: it can be read, and nothing was stored"
    access.interaction = Interaction.UPDATE
    for pair in pairs:
        for key in pair:
            access.note_patient(key)
    control_id = quoted(message.header.whole(10).text)
    reason = f"merged by the sender in HL7 message {control_id}"
    merges = merge(service, pairs, reason, access.caller, once=True)
    return f"merged as {', '.join(each.id for each in merges)}"


def _unless_result(
    service: Service, data: bytes, site: Site, options: Options, access: Access
) -> Answer | None:
    """Deal with a message that holds no result to be stored: a test, an empty one or a change of status."""
    report = read_report(data, site)
    if report.is_test:
        if report.purpose is Purpose.RESULT:
            draft = draft_report(report, site)
            check_identity(report, draft, site)
            check(assemble(draft), options)
        elif report.purpose is Purpose.FACTS:
            Added.of(draft_facts(report, site))
        return Answer("test message: it can be read, and nothing was stored")
    if report.purpose is Purpose.NO_RESULT:
        return Answer("it has no result, so nothing was stored")
    if report.purpose is Purpose.WITHDRAWAL:
        return Answer(_withdraw(service, data, report, site, access), supersedes=True)
    if report.purpose is Purpose.FINALISATION:
        return Answer(_finalise(service, data, report, site, access))
    if report.purpose is Purpose.FACTS:
        return Answer(_add_scores(service, report, site, access))
    return None


def _study_named(report: Report, site: Site, access: Access) -> tuple[Draft, StudyIdentity]:
    """The study whose status a message changes."""
    draft = draft_identity(report, site)
    check_identity(report, draft, site)
    recording = Recording(draft.recordings[0].started, None, StudyType.PSG, None, None, ())
    identity = identify(Study((recording,), patient=draft.patient, identifier=draft.identifier))
    access.interaction = Interaction.UPDATE
    access.note_patient(identity.patient)
    return draft, identity


def _add_scores(service: Service, report: Report, site: Site, access: Access) -> str:
    named, identity = _study_named(report, site, access)
    added = Added.of(draft_facts(report, site))
    with service.database.reading() as connection:
        live = studies.find_live(connection, study_key(identity, content_digest=""))
        found = [live.id] if live else []
        if not live and (named.identifier is None or is_order_of_score(report, site)):
            # The score was ordered on its own, so its number is not the study's.
            meant = patients.resolve(connection, [identity.patient])[identity.patient]
            found = [each.id for each in chosen.current(connection, meant)]
    if len(found) != 1:
        cause = "the patient has several studies" if found else "no such study is in force"
        advice = "give the accession number of the study that the score is for"
        raise NothingToAmendError(f"{cause}; {advice}", report.request.place(3))
    job, is_new = add_facts(service, found[0], named.patient, added, access)
    unread = "; its diagnoses (DG1) were not read" if report.message.all("DG1") else ""
    return f"the score {'was added' if is_new else 'is already known'} as Task/{job.id}{unread}"


def _finalise(service: Service, data: bytes, report: Report, site: Site, access: Access) -> str:
    draft, identity = _study_named(report, site, access)
    if report.is_preliminary or any(
        each.is_read and each.status is ObxStatus.PRELIMINARY for each in report.observations
    ):
        return "part of the report is still preliminary, so nothing was made final"
    with service.database.reading() as connection:
        live = studies.find_live(connection, study_key(identity, content_digest=""))

    def make_final(current: Job, supplement: Fetched) -> Fetched:
        _refuse_after_rejected(service, data)
        return replace(supplement, made_final=MadeFinal(draft.issued)) if current.preliminary else supplement

    try:
        if live is None:
            raise NothingToAmendError("no such study is in force")
        job, is_new = amend(
            service, live.id, Amendment(digest_of(data), make_final, identity.patient), access
        )
    except NothingToAmendError as error:
        cause = f"{error.cause}, so there is nothing to make final; send the result with its values"
        raise NothingToAmendError(cause, report.request.place(3)) from None
    except ConflictError as error:
        raise ConflictError(error.cause, report.request.place(3)) from None
    if job.preliminary:
        with service.database.reading() as connection:
            supplement = supplement_of(connection, job)
        if supplement.failure and supplement.made_final:
            return f"the scoring is final as Task/{job.id}, and its result waits for the EHR's facts"
        return "the stored result was issued later, so nothing was made final"
    return f"{'made' if is_new else 'already'} final as Task/{job.id}"


def _refuse_after_rejected(service: Service, data: bytes) -> None:
    """The lab means the last values that it sent. If those were rejected, the stored ones are not they."""
    with service.database.reading() as connection:
        kept = rejected.every(connection)
    own_id, about = digest_of(data)[:_ID_LENGTH], _about(data)
    for earlier in takewhile(lambda each: each.id != own_id, kept):
        if earlier.about == about and not earlier.superseded:
            raise UnsoundError(
                f"an earlier message about this study ({earlier.id}) was rejected, so the stored result may "
                "not be the one that is final; retry or discard that message first"
            )


def _withdraw(service: Service, data: bytes, report: Report, site: Site, access: Access) -> str:
    assert access.caller
    draft, identity = _study_named(report, site, access)
    control_id = quoted(report.message.header.whole(10).text)
    reason = f"withdrawn by the sender in HL7 message {control_id} ({digest_of(data)[:_ID_LENGTH]})"
    with service.database.reading() as connection:
        # A resent withdrawal must not withdraw a study that was filed since under the freed number.
        if earlier := withdrawals.with_reason(connection, reason):
            return f"withdrawn as {earlier.id}"
        live = studies.find_live(connection, study_key(identity, content_digest=""))
        revisions = jobs.of_study(connection, live.id) if live else []
        meant = patients.resolve(connection, [identity.patient])[identity.patient]
    if live is None:
        return "no such study is in force, so nothing was withdrawn"
    is_own = live.patient in meant
    if is_own and is_outdated(draft.issued, current_of(revisions)):
        return "the stored result was issued later, so nothing was withdrawn"
    # Under another patient, this can only be a repeat of the withdrawal that freed the accession number.
    study = revisions[-1].id if is_own else StudyName(identity.patient, str(draft.identifier))
    try:
        return f"withdrawn as {withdraw(service, study, reason, access.caller).id}"
    except UnknownStudyError:
        raise ConflictError("this study is filed under another patient", report.request.place(3)) from None


def _about(data: bytes) -> str | None:
    subject = subject_as_written(data)
    return digest_of(msgspec.json.encode(subject)) if subject else None


def _update_rejected(service: Service, data: bytes, answer: Answer, message: Rejected) -> None:
    """Keep a rejected message. An accepted one is dropped from the kept, and supersedes earlier ones."""
    about = _about(data)
    if answer.fault:
        reason = str(answer).replace("\0", "?")
        message = message._replace(about=about, reason=reason)
        content = Content.of(data)
        with service.database.writing(Lock.INTAKE) as connection:
            if not rejected.keep(connection, message, content, service.settings.max_backlog):
                raise BacklogFullError
    else:
        with service.database.writing() as connection:
            rejected.remove(connection, message.id)
            if about and answer.supersedes:
                rejected.supersede(connection, about, message.received_at)
