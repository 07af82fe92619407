"""Handling an HL7 message from a sleep system. Its effect is on disk before it is acknowledged."""

from contextlib import suppress
from datetime import datetime

import structlog

from sleepbounds.analysis import Options, check, parse_options
from sleepbounds.app.access.access_log import Access, log_access, logged
from sleepbounds.app.intake.hl7_changes import (
    add_scores,
    finalise,
    message_id,
    subject_digest,
    withdraw_named,
)
from sleepbounds.app.intake.submit import BacklogFullError, Submission, submit
from sleepbounds.app.patients.merges import merge
from sleepbounds.app.service import Service
from sleepbounds.errors import ConflictError, InputError, InUseError, quoted
from sleepbounds.fhir.submission.added import Added
from sleepbounds.hl7 import Site
from sleepbounds.hl7.ack import Answer, ErrorCode
from sleepbounds.hl7.inbound.merges import is_merge, merges_in
from sleepbounds.hl7.inbound.read import (
    check_identity,
    draft_facts,
    draft_report,
)
from sleepbounds.hl7.inbound.report import (
    Purpose,
    UnsupportedMessageError,
    is_test_message,
    read_report,
)
from sleepbounds.hl7.parsing import Message, control_id_of, parse
from sleepbounds.ingest.basis import hl7_site
from sleepbounds.ingest.sources import HL7_V2
from sleepbounds.record import digest_of
from sleepbounds.record.access import AccessOutcome, Interaction
from sleepbounds.store import Lock, UnavailableError, rejected
from sleepbounds.store.contents import Content
from sleepbounds.store.rejected import Rejected
from sleepbounds.store.work import jobs
from sleepbounds.study import assemble

_CALL = "HL7 v2 message"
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
    message = Rejected(message_id(data), received_at or service.now(), caller, control_id_of(data))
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
        return Answer(withdraw_named(service, data, report, site, access), supersedes=True)
    if report.purpose is Purpose.FINALISATION:
        return Answer(finalise(service, data, report, site, access))
    if report.purpose is Purpose.FACTS:
        return Answer(add_scores(service, report, site, access))
    return None


def _update_rejected(service: Service, data: bytes, answer: Answer, message: Rejected) -> None:
    """Keep a rejected message. An accepted one is no longer kept, and supersedes earlier ones."""
    about = subject_digest(data)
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
