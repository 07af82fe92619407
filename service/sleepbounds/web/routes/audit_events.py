"""The access log as AuditEvents, and where a SMART client gets its token."""

from flask import Blueprint, Response
from flask.blueprints import BlueprintSetupState
from werkzeug.exceptions import NotFound

from sleepbounds.app.access.audit_events import read_audit_event, search_audit_events
from sleepbounds.auth import Scope
from sleepbounds.auth.smart import smart_configuration
from sleepbounds.fhir.results.audit_event import AUDIT_PARAMETERS, AUDIT_SORTS
from sleepbounds.fhir.search.query import PATIENT_PARAMETERS, keys_among, parse_search
from sleepbounds.web.context import current_service, fhir_response
from sleepbounds.web.middleware.gate import needs, note_patients, open_to_all
from sleepbounds.web.routes.search import search_pairs, search_response, searches

routes = Blueprint("access", __name__, url_prefix="/fhir")


@routes.record_once
def _read_settings(state: BlueprintSetupState) -> None:
    """Load the trust settings now, so that a bad one fails at start-up and not at the first call."""
    _ = state.app.extensions["sleepbounds"].trust


@routes.get("/.well-known/smart-configuration")
@open_to_all
def smart() -> dict[str, object]:
    token_url = current_service().trust.settings.jwt_token_url
    if not token_url:
        raise NotFound("this site names no SMART token endpoint")
    return smart_configuration(token_url)


@routes.get("/AuditEvent")
@routes.post("/AuditEvent/_search")
@needs(Scope.AUDIT)
@searches({"AuditEvent": AUDIT_PARAMETERS})
def search() -> Response:
    pairs = search_pairs()
    wanted = parse_search(pairs, AUDIT_PARAMETERS, AUDIT_SORTS)
    page = search_audit_events(current_service(), wanted)
    note_patients(*page.patients, *keys_among(wanted.values_of(*PATIENT_PARAMETERS)))
    return search_response(page, "AuditEvent", pairs)


@routes.get("/AuditEvent/<event_id>")
@needs(Scope.AUDIT)
def read(event_id: str) -> Response:
    found = read_audit_event(current_service(), event_id)
    if found is None:
        raise NotFound("no AuditEvent has this id")
    note_patients(found.patient, what=f"AuditEvent/{found.id}")
    return fhir_response(found.resource)
