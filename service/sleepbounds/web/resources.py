"""FHIR's plain interactions."""

from flask import Blueprint, Response, url_for
from werkzeug.exceptions import NotFound

from sleepbounds.app import read_resource
from sleepbounds.auth import Scope
from sleepbounds.fhir.capability import READABLE_TYPES, capability_statement
from sleepbounds.web.context import current_service, fhir_response
from sleepbounds.web.gate import needs, open_to_all, touched_job

routes = Blueprint("resources", __name__, url_prefix="/fhir")


@routes.get("/metadata")
@open_to_all
def metadata() -> Response:
    base_url = url_for(".metadata", _external=True).removesuffix("/metadata")
    return fhir_response(capability_statement(base_url, current_service().now()))


@routes.get(f"/<any({', '.join(READABLE_TYPES)}):resource_type>/<resource_id>")
@needs(Scope.READ)
def read(resource_type: str, resource_id: str) -> Response:
    resource = read_resource(current_service(), resource_type, resource_id)
    if resource is None:
        raise NotFound(f"no {resource_type} has this id")
    touched_job(resource_id.partition("-")[0], f"{resource_type}/{resource_id}")
    return fhir_response(resource)
