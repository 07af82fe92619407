"""HL7 messages that change a stored study: a late score, a change to final, or a withdrawal.

Each handler gives the text of the acknowledgement.
"""

from itertools import takewhile

import msgspec
from msgspec.structs import replace

from sleepbounds.app.access.access_log import Access
from sleepbounds.app.amending.amend import Amendment, amend
from sleepbounds.app.amending.late_facts import add_facts
from sleepbounds.app.intake.admission import NothingToAmendError
from sleepbounds.app.intake.history import supplement_of
from sleepbounds.app.intake.identity import identify, study_key
from sleepbounds.app.results.withdrawal import StudyName, UnknownStudyError, withdraw
from sleepbounds.app.service import Service
from sleepbounds.errors import ConflictError, UnsoundError, quoted
from sleepbounds.fhir.submission.added import Added
from sleepbounds.fhir.submission.supplement import MadeFinal, Supplement
from sleepbounds.hl7 import Site
from sleepbounds.hl7.inbound.identity import subject_as_written
from sleepbounds.hl7.inbound.observations import ObxStatus
from sleepbounds.hl7.inbound.read import (
    check_identity,
    draft_facts,
    draft_identity,
    is_order_of_score,
)
from sleepbounds.hl7.inbound.report import (
    Report,
)
from sleepbounds.record import StudyIdentity, digest_of
from sleepbounds.record.access import Interaction
from sleepbounds.record.revisions import current_of, is_outdated
from sleepbounds.store import patients, rejected, studies, withdrawals
from sleepbounds.store.search import chosen
from sleepbounds.store.work import jobs
from sleepbounds.store.work.jobs import Job
from sleepbounds.study import Draft, Recording, Study, StudyType


def _study_named(report: Report, site: Site, access: Access) -> tuple[Draft, StudyIdentity]:
    """The study whose status a message changes."""
    draft = draft_identity(report, site)
    check_identity(report, draft, site)
    recording = Recording(draft.recordings[0].started, None, StudyType.PSG, None, None, ())
    identity = identify(Study((recording,), patient=draft.patient, identifier=draft.identifier))
    access.interaction = Interaction.UPDATE
    access.note_patient(identity.patient)
    return draft, identity


def add_scores(service: Service, report: Report, site: Site, access: Access) -> str:
    named, identity = _study_named(report, site, access)
    added = Added.of(draft_facts(report, site))
    with service.database.reading() as connection:
        live = studies.find_live(connection, study_key(identity, content_digest=""))
        found = [live.id] if live else []
        if not live and (named.identifier is None or is_order_of_score(report, site)):
            # The score was ordered on its own, so its number is not the study's.
            meant = patients.meant_by(connection, identity.patient)
            found = [each.id for each in chosen.current(connection, meant)]
    if len(found) != 1:
        cause = "the patient has several studies" if found else "no such study is in force"
        advice = "give the accession number of the study that the score is for"
        raise NothingToAmendError(f"{cause}; {advice}", report.request.place(3))
    job, is_new = add_facts(service, found[0], named.patient, added, access)
    unread = "; its diagnoses (DG1) were not read" if report.message.all("DG1") else ""
    return f"the score {'was added' if is_new else 'is already known'} as Task/{job.id}{unread}"


def finalise(service: Service, data: bytes, report: Report, site: Site, access: Access) -> str:
    draft, identity = _study_named(report, site, access)
    if report.is_preliminary or any(
        each.is_read and each.status is ObxStatus.PRELIMINARY for each in report.observations
    ):
        return "part of the report is still preliminary, so nothing was made final"
    with service.database.reading() as connection:
        live = studies.find_live(connection, study_key(identity, content_digest=""))

    def make_final(current: Job, supplement: Supplement) -> Supplement:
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
    """The lab is making its last values final. If we rejected those, the stored ones are older."""
    with service.database.reading() as connection:
        kept = rejected.every(connection)
    own_id, about = message_id(data), subject_digest(data)
    for earlier in takewhile(lambda each: each.id != own_id, kept):
        if earlier.about == about and not earlier.superseded:
            raise UnsoundError(
                f"an earlier message about this study ({earlier.id}) was rejected, so the stored result may "
                "not be the one that is final; retry or discard that message first"
            )


def withdraw_named(service: Service, data: bytes, report: Report, site: Site, access: Access) -> str:
    assert access.caller
    draft, identity = _study_named(report, site, access)
    control_id = quoted(report.message.header.whole(10).text)
    reason = f"withdrawn by the sender in HL7 message {control_id} ({message_id(data)})"
    with service.database.reading() as connection:
        # A resent withdrawal must not withdraw a study that was filed since under the freed number.
        if earlier := withdrawals.with_reason(connection, reason):
            return f"withdrawn as {earlier.id}"
        live = studies.find_live(connection, study_key(identity, content_digest=""))
        revisions = jobs.of_study(connection, live.id) if live else []
        meant = patients.meant_by(connection, identity.patient)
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


def subject_digest(data: bytes) -> str | None:
    """Equal for messages that name the same patient and study in the same words."""
    subject = subject_as_written(data)
    return digest_of(msgspec.json.encode(subject)) if subject else None


def message_id(data: bytes) -> str:
    return digest_of(data)[:16]
