"""What every route needs: the service, and a way to answer in FHIR."""

from flask import Response, current_app

from sleepbounds.app import Service

FHIR_JSON = "application/fhir+json; charset=utf-8"


def current_service() -> Service:
    service: Service = current_app.extensions["sleepbounds"]
    return service


def fhir_response(body: bytes | None, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(body, status, headers, content_type=FHIR_JSON)
