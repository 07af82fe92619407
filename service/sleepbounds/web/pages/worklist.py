"""The worklist, and the search for a study."""

from flask import Response, request

from sleepbounds.app.auditing.background import verification_state
from sleepbounds.app.results.search import patients_meant, patients_named, search_analyses
from sleepbounds.auth import Scope
from sleepbounds.fhir.search.query import Criterion, Search, Token
from sleepbounds.record import result_in
from sleepbounds.web.context import current_service
from sleepbounds.web.middleware.gate import needs, note_patients, takes_cookie
from sleepbounds.web.pages.forms import Form
from sleepbounds.web.pages.site import PRIVATE, page, pages

PAGE_SIZE = 25


@pages.context_processor
def _for_templates() -> dict[str, object]:
    return {"verification_state": lambda: verification_state(current_service())}


@pages.get(f"{PRIVATE}/analyses")
@needs(Scope.READ)
@takes_cookie
def worklist() -> Response:
    form = Form(request.args)
    criteria = tuple(filter(None, (form.get("patient", _patient), form.get("study", _study))))
    if form.problems:
        return page("worklist", form.status, form=form)
    search = Search(criteria, PAGE_SIZE, sort="-_lastUpdated", cursor=request.args.get("after"))
    found = search_analyses(current_service(), search)
    note_patients(*(found.patients or patients_named(search)))
    rows = [(record.entry, result_in(record)) for record in found.records]
    return page("worklist", form=form, rows=rows, cursor=found.cursor)


def _patient(text: str) -> Criterion:
    """A bare value may be an id or a record number. The list shows which each study has."""
    return Criterion("patient", tuple(patients_meant(current_service(), _printable(text))) or (text,))


def _study(text: str) -> Criterion:
    return Criterion("identifier", (Token(None, _printable(text)),))


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("This holds a character that cannot be shown; type it again.")
    return text
