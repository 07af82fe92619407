"""One stored study: its page and documents, and what a physician does there.

An action is posted to the address of the revision in view, and is refused if that is no longer current.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from flask import Response, redirect, request, url_for
from werkzeug import Response as AnyResponse
from werkzeug.exceptions import NotFound

from sleepbounds.app.amending.late_facts import add_facts
from sleepbounds.app.delivery.outbox import resend_parked
from sleepbounds.app.intake.admission import StaleError
from sleepbounds.app.jobs.status import find_job
from sleepbounds.app.patients import holds
from sleepbounds.app.patients.acting import MAX_REASON_LENGTH, checked_reason
from sleepbounds.app.results import sign_off
from sleepbounds.app.results.documents import Documents
from sleepbounds.app.results.stored_reports import StoredReport, stored_report
from sleepbounds.app.results.study_history import changes_by_revision, study_history
from sleepbounds.app.results.withdrawal import withdraw
from sleepbounds.app.results.worklist import next_to_review
from sleepbounds.auth import Scope
from sleepbounds.errors import ConflictError, InputError
from sleepbounds.fhir.submission.added import Added
from sleepbounds.report.subject import subject_of
from sleepbounds.study import Facts
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.errors import status_of
from sleepbounds.web.middleware.gate import (
    LacksScope,
    current_access,
    current_caller,
    needs,
    note_patients,
    takes_cookie,
)
from sleepbounds.web.pages.detail_fields import in_words
from sleepbounds.web.pages.facts_form import changes_in, facts_form
from sleepbounds.web.pages.forms import Form
from sleepbounds.web.pages.site import PRIVATE, page, pages
from sleepbounds.web.pages.study_view import document_of, documents_under, study_page
from sleepbounds.web.routes.analyze import waited_for
from sleepbounds.web.routes.reports import documents_of

STUDY = f"{PRIVATE}/analyses/<report_id>"
REFRESH_S = 5

_STALE = "This study has been revised since you opened it. Read the current report first"


class _Revision:
    """The revision that an address names, which may not be analysed yet."""

    def __init__(self, report_id: str) -> None:
        if Scope.READ not in current_caller().scopes:  # even a refusal shows the study
            raise LacksScope(current_caller(), (Scope.READ,))
        self.service = current_service()
        if (job := find_job(self.service, report_id)) is None:
            raise NotFound("no study has this address")
        self.job, self.report = job, stored_report(self.service, report_id)
        self.history = study_history(self.service, job.study_id)
        patient = self.report.entry.study.patient if self.report else self.history.study.patient
        note_patients(patient, what=f"DiagnosticReport/{report_id}")

    @property
    def sealed(self) -> StoredReport:
        if self.report is None:
            raise ConflictError("this study has no report yet")
        return self.report

    @cached_property
    def documents(self) -> Documents:
        return documents_of(self.sealed, self.history)

    def address(self, action: str = "report", **values: Any) -> str:
        own: dict[str, Any] = {"report_id": self.job.id, "rule": request.args.get("rule") or None}
        return url_for(".study_document" if "document" in values else f".{action}", **own | values)

    def page(self, status: int = 200, problem: str | None = None, form: Form | None = None) -> Response:
        changes = changes_by_revision(self.service, self.history)
        shared = {"job": self.job, "history": self.history, "changes": changes, "problem": problem}
        if self.report is None:
            response = page("no_report", status, address=self.address, **shared)
            if not self.job.has_ended:
                response.headers["Refresh"] = f"{REFRESH_S}; url={self.address()}"
            return response
        study = self.documents.study
        form = form or facts_form(study.facts if study else Facts())
        return study_page(self.documents, self.address, status, form=form, upload=None, **shared)

    def do(self, action: Callable[[], str | None], form: Form | None = None) -> AnyResponse:
        """`action` may give the address to go to. If it is refused, the page says why."""
        try:
            return redirect(action() or self.address(), 303)
        except InputError as error:
            why = _STALE if isinstance(error, StaleError) else in_words(error)
            return _Revision(self.job.id).page(status_of(error), f"Nothing was changed. {why}.", form)

    def confirm(self, name: str, if_empty: str, action: Callable[[str], None]) -> AnyResponse:
        """The page that asks for the reason is the confirmation. `action` is given that reason."""
        form = Form(request.form)
        if request.method == "POST" and (reason := form.get("reason", _reason, if_empty)):
            return self.do(lambda: action(reason))
        result = self.documents.result if self.report else None
        subject = result and subject_of(result, result.heading)
        values = {"history": self.history, "result": result, "subject": subject, "address": self.address}
        return page(name, form.status, form=form, **values)


@pages.get(STUDY)
@needs(Scope.READ)
@takes_cookie
def report(report_id: str) -> Response:
    return _Revision(report_id).page()


@documents_under(STUDY)
@needs(Scope.READ)
@takes_cookie
def study_document(report_id: str, document: str) -> Response:
    revision = _Revision(report_id)
    return document_of(revision.documents, document, revision.address, report_id[:8])


@pages.post(f"{STUDY}/facts")
@needs(Scope.SUBMIT)
@takes_cookie
def facts(report_id: str) -> AnyResponse:
    revision = _Revision(report_id)
    if (study := revision.documents.study) is None:
        raise ConflictError("this study can no longer be read, so no fact can be added to it")
    form = facts_form(study.facts, request.form)
    added = changes_in(form, study, request.form.getlist("ruled-out"))
    if form.problems:
        return revision.page(form.status, form=form)

    def add() -> str:
        if revision.history.doubts:
            raise ConflictError("this study is held until it is known who its patient is")
        if added == Added():
            raise InputError("enter or correct a fact first")
        service, study_id = revision.service, revision.job.study_id
        job = add_facts(service, study_id, None, added, current_access(), seen=report_id).job
        if job.id == report_id:
            raise InputError(
                "what the lab or the chart gave can be replaced by another value, but not removed"
            )
        return revision.address(report_id=waited_for(job).id)

    return revision.do(add, form)


@pages.post(f"{STUDY}/review")
@needs(Scope.SUBMIT)
@takes_cookie
def review(report_id: str) -> AnyResponse:
    revision = _Revision(report_id)
    return revision.do(lambda: sign_off.review(revision.service, revision.sealed, current_caller().name))


@pages.post(f"{STUDY}/attest")
@needs(Scope.SUBMIT)
@takes_cookie
def attest(report_id: str) -> AnyResponse:
    revision, items = _Revision(report_id), request.form.getlist("item")

    def sign() -> None:
        if not items:
            raise InputError("tick the paperwork that you attest")
        rule = request.args.get("rule") or revision.sealed.result.headline
        sign_off.attest(revision.service, revision.sealed, rule, items, current_caller().name)

    return revision.do(sign)


@pages.post(f"{STUDY}/retract")
@needs(Scope.SUBMIT)
@takes_cookie
def retract(report_id: str) -> AnyResponse:
    revision, act, caller = _Revision(report_id), request.form.get("attestation", ""), current_caller().name
    return revision.do(lambda: sign_off.retract(revision.service, revision.sealed, act, caller))


@pages.post(f"{STUDY}/resend")
@needs(Scope.SUBMIT)
@takes_cookie
def resend(report_id: str) -> AnyResponse:
    revision = _Revision(report_id)
    return revision.do(lambda: resend_parked(revision.service, revision.job.study_id))


@pages.route(f"{STUDY}/withdraw", methods=["GET", "POST"])
@needs(Scope.WITHDRAW)
@takes_cookie
def withdrawal(report_id: str) -> AnyResponse:
    revision = _Revision(report_id)

    def confirm(reason: str) -> None:
        withdraw(revision.service, report_id, reason, current_caller().name, seen=report_id)

    if revision.history.withdrawal:
        return redirect(revision.address(), 303)
    return revision.confirm("withdraw", "Say why the study is withdrawn.", confirm)


@pages.route(f"{STUDY}/release", methods=["GET", "POST"])
@needs(Scope.WITHDRAW)
@takes_cookie
def release(report_id: str) -> AnyResponse:
    """It settles who a patient is, so it needs the scope that a merge needs."""
    revision = _Revision(report_id)

    def confirm(reason: str) -> None:
        if not revision.history.is_latest(report_id):
            raise StaleError
        last, seen = revision.history.revisions[-1].job, request.form.getlist("doubt")
        holds.release(revision.service, last.id, reason, current_caller().name, seen)

    if not revision.history.doubts:
        return redirect(revision.address(), 303)
    return revision.confirm("release", "Say how you know that it is this patient's.", confirm)


@pages.get(f"{STUDY}/next")
@needs(Scope.READ)
@takes_cookie
def next_study(report_id: str) -> AnyResponse:
    revision = _Revision(report_id)
    found = next_to_review(revision.service, revision.sealed)
    return redirect(url_for(".report", report_id=found) if found else url_for(".worklist"), 303)


def _reason(text: str) -> str:
    try:
        return checked_reason(text)
    except InputError:
        raise ValueError(f"Write plain text of up to {MAX_REASON_LENGTH} characters.") from None
