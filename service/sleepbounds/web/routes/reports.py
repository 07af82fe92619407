"""The physician's report and letter over HTTP, as a page or a PDF."""

from urllib.parse import urlencode

from flask import Blueprint, Response, request
from werkzeug.exceptions import BadRequest, NotAcceptable, NotFound

from sleepbounds.app.results.documents import Documents
from sleepbounds.app.results.stored_reports import StoredReport, stored_report
from sleepbounds.app.results.study_history import StudyHistory, study_history
from sleepbounds.auth import Scope
from sleepbounds.report.document import CONTENT_POLICY, PdfUnavailableError, as_pdf
from sleepbounds.web.context import current_service, root_url
from sleepbounds.web.middleware.gate import needs, note_patients

HTML, PDF = "text/html", "application/pdf"
_FORMATS = {"html": HTML, HTML: HTML, "pdf": PDF, PDF: PDF}


routes = Blueprint("reports", __name__, url_prefix="/fhir")


@routes.get("/DiagnosticReport/<report_id>/$report")
@needs(Scope.READ)
def report(report_id: str) -> Response:
    page = _find(report_id).under(request.args.get("rule")).report_html()
    return document_response(page, _wants_pdf(), f"sleep-report-{report_id[:8]}")


@routes.get("/DiagnosticReport/<report_id>/$letter")
@needs(Scope.READ)
def letter(report_id: str) -> Response:
    page = _find(report_id).letter_html(request.args.get("rule"))
    return document_response(page, _wants_pdf(), f"sleep-letter-{report_id[:8]}")


def _wants_pdf() -> bool:
    wanted = request.args.get("_format") or request.accept_mimetypes.best_match((HTML, PDF), HTML)
    if wanted not in _FORMATS:
        raise BadRequest("_format is html or pdf")
    return _FORMATS[wanted] == PDF


def _find(report_id: str) -> Documents:
    stored = stored_report(current_service(), report_id)
    if stored is None:
        raise NotFound("no DiagnosticReport has this id")
    note_patients(stored.entry.study.patient, what=f"DiagnosticReport/{report_id}")
    return documents_of(stored, study_history(current_service(), stored.entry.study_id))


def documents_of(stored: StoredReport, history: StudyHistory) -> Documents:
    """An old report leads to the current one under the same rule."""
    rule = request.args.get("rule")
    query = f"?{urlencode({'rule': rule})}" if rule else ""
    return Documents.of_stored(stored, history, f"{root_url()}/app/analyses/{history.current_id}{query}")


def document_response(html: str, is_pdf: bool, name: str) -> Response:
    """`name` stays in the browser's list of downloads, so it must name nobody."""
    if not is_pdf:
        return Response(
            html, headers={"Content-Security-Policy": f"{CONTENT_POLICY}; frame-ancestors 'none'"}
        )
    try:
        pdf = as_pdf(html)
    except PdfUnavailableError as error:
        raise NotAcceptable(str(error)) from None
    return Response(pdf, mimetype=PDF, headers={"Content-Disposition": f'attachment; filename="{name}.pdf"'})
