"""A lab's files in, and the study's page out. They are kept, with the entries, until saved or discarded."""

from contextlib import AbstractContextManager, suppress
from typing import Any

from flask import Response, abort, redirect, request, url_for
from werkzeug import Response as AnyResponse
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import NotFound

from sleepbounds.app.intake import uploads
from sleepbounds.app.results.documents import Documents
from sleepbounds.app.results.worklist import filed_under_number
from sleepbounds.auth import Scope
from sleepbounds.errors import InputError
from sleepbounds.report.subject import Subject, subject_of
from sleepbounds.store.uploads import IDLE_LIMIT, Entries
from sleepbounds.study import study_digest
from sleepbounds.study.limits import MAX_BYTES
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.bodies import turn_to_parse
from sleepbounds.web.middleware.errors import status_of
from sleepbounds.web.middleware.gate import current_access, current_caller, needs, note_patients, takes_cookie
from sleepbounds.web.pages.detail_fields import FIELD_NAMES, details_in, entries_in, fields_named, in_words
from sleepbounds.web.pages.forms import Form
from sleepbounds.web.pages.site import PRIVATE, page, pages
from sleepbounds.web.pages.study_view import document_of, documents_under, study_page
from sleepbounds.web.routes.analyze import waited_for
from sleepbounds.web.routes.reports import document_response

KEPT = f"{PRIVATE}/upload/<upload_id>"

_GONE = (
    f"this upload is no longer kept: it was discarded, or not used for {IDLE_LIMIT.seconds // 3600} hours. "
    "Upload the files again"
)


@pages.route(f"{PRIVATE}/upload", methods=["GET", "POST"])
@needs(Scope.SUBMIT, Scope.READ)
@takes_cookie
def upload() -> AnyResponse:
    entries = entries_in(request.form)
    form = Form(MultiDict(entries))
    if request.method == "POST":
        try:
            with turn_to_parse(request.content_length or MAX_BYTES):
                if response := _take(_files(), entries, form):
                    return response
        except InputError as error:
            form.problems["files"] = f"{in_words(error)}."
    return page("upload", form.status, form=form, upload=None, **FIELD_NAMES)


def _files() -> dict[str, bytes]:
    sent = [file for file in request.files.getlist("files") if file.filename]
    files = {str(file.filename): file.read() for file in sent}
    if len(files) < len(sent):
        raise InputError(uploads.ONE_STUDY)
    uploads.first_of(files)
    return files


def _take(files: dict[str, bytes], entries: Entries, form: Form) -> AnyResponse | None:
    """A program that names a `format` gets the document at once, and nothing is kept."""
    wanted, rule = request.form.get("format"), request.form.get("rule") or None
    if not (wanted in ("pdf", "letter") or (wanted == "html" and request.authorization)):
        kept = uploads.keep(current_service(), uploads.owner_of(current_caller()), files, entries)
        return redirect(url_for(".kept_upload", upload_id=kept.id, version=1, rule=rule), 303)
    if (documents := _preview(files, form)) is None:
        return None
    if wanted == "letter":
        return document_response(documents.letter_html(rule), True, f"sleep-letter-{_name(documents)}")
    html = documents.under(rule).report_html()
    return document_response(html, wanted == "pdf", f"sleep-report-{_name(documents)}")


def _preview(files: dict[str, bytes], form: Form) -> Documents | None:
    """None if the form has problems."""
    details = details_in(form)
    if form.problems:
        return None
    documents = uploads.preview(current_service(), files, details)
    if documents.result.patient:
        note_patients(documents.result.patient)
    return documents


def _on_record(documents: Documents) -> list[Subject]:
    """Who has stored studies under the upload's record number, so that a mistyped one shows before saving."""
    number = subject_of(documents.result, documents.result.heading).number
    if not number or Scope.READ not in current_caller().scopes:
        return []
    found = filed_under_number(current_service(), number)
    note_patients(*(each.patient for each in found))
    return list(dict.fromkeys(each.subject._replace(study="", reference="", authority="") for each in found))


def _name(documents: Documents) -> str:
    assert documents.study
    return f"{documents.study.day or 'undated'}-{study_digest(documents.study)[:8]}"


def _saved(report_id: str) -> AnyResponse:
    if Scope.READ not in current_caller().scopes:
        return redirect(url_for(".upload", saved="yes"), 303)
    return redirect(url_for(".report", report_id=report_id, rule=request.args.get("rule") or None), 303)


class _Kept:
    """The upload that an address names, with the entries that its page showed."""

    def __init__(self, upload_id: str) -> None:
        self.service = current_service()
        if (found := uploads.find(self.service, uploads.owner_of(current_caller()), upload_id)) is None:
            raise NotFound(_GONE)
        if found.report_id:
            abort(_saved(found.report_id))
        self.upload = found
        self.version = request.args.get("version", [*found.versions][-1], type=int)
        if self.version not in found.versions:
            abort(redirect(self.address(version=None), 303))
        self.entries = found.versions[self.version]
        self.form = Form(MultiDict(self.entries))

    def address(self, action: str = "kept_upload", **values: Any) -> str:
        own: dict[str, Any] = {
            "upload_id": self.upload.id,
            "version": self.version,
            "rule": request.args.get("rule") or None,
        }
        return url_for(".upload_document" if "document" in values else f".{action}", **own | values)

    def turn(self) -> AbstractContextManager[object]:
        return turn_to_parse(sum(map(len, self.upload.files.values())))

    def page(self, refusal: InputError | None = None) -> Response:
        """`refusal` is that of an attempt to save."""
        documents = None
        try:
            with self.turn():
                documents = _preview(self.upload.files, self.form)
        except InputError as error:
            refusal = error
        uploads.note_use(
            self.service, self.upload, documents.study.patient if documents and documents.study else None
        )
        problem = f"{in_words(refusal)}." if refusal else ""
        if refusal and (named := fields_named(refusal)):
            self.form.problems[named[0]] = problem  # the page opens at this field
        status = status_of(refusal) if refusal else self.form.status
        values = {
            "form": self.form,
            "upload": self.upload,
            "version": self.version,
            "problem": problem,
        }
        if documents:
            return study_page(documents, self.address, status, on_record=_on_record(documents), **values)
        return page("upload", 400, address=self.address, **FIELD_NAMES, **values)


@pages.route(KEPT, methods=["GET", "POST"])
@needs(Scope.SUBMIT, Scope.READ)
@takes_cookie
def kept_upload(upload_id: str) -> AnyResponse:
    kept = _Kept(upload_id)
    if request.method != "POST":
        return kept.page()
    version = uploads.enter(kept.service, kept.upload, entries_in(request.form, kept.entries))
    return redirect(kept.address(version=version), 303)


@documents_under(KEPT)
@needs(Scope.SUBMIT, Scope.READ)
@takes_cookie
def upload_document(upload_id: str, document: str) -> AnyResponse:
    kept, documents = _Kept(upload_id), None
    with suppress(InputError), kept.turn():
        documents = _preview(kept.upload.files, kept.form)
    if documents is None:
        return redirect(kept.address(), 303)
    return document_of(documents, document, kept.address, _name(documents))


@pages.post(f"{KEPT}/save")
@needs(Scope.SUBMIT)
@takes_cookie
def save_upload(upload_id: str) -> AnyResponse:
    kept = _Kept(upload_id)
    if (entries := entries_in(request.form, kept.entries)) != kept.entries:
        # Only a report that has been seen is saved.
        return redirect(
            kept.address(version=uploads.enter(kept.service, kept.upload, entries), check="yes"), 303
        )
    details = details_in(kept.form)
    if kept.form.problems:
        return kept.page()
    try:
        with kept.turn():
            job = uploads.save(kept.service, kept.upload, details, current_access())
    except InputError as error:
        return kept.page(error)
    return _saved(waited_for(job).id)


@pages.post(f"{KEPT}/discard")
@needs(Scope.SUBMIT, Scope.READ)
@takes_cookie
def discard_upload(upload_id: str) -> AnyResponse:
    uploads.discard(current_service(), uploads.owner_of(current_caller()), upload_id)
    return redirect(url_for(".upload"), 303)
