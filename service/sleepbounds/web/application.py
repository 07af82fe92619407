"""The Flask application, with what happens before and after every request."""

import re
import string
import time
import uuid
from http import HTTPMethod
from urllib.parse import quote_from_bytes

import structlog
from flask import Flask, Response, g, request
from werkzeug import Response as AnyResponse
from werkzeug.exceptions import BadRequest

from sleepbounds.app import Service
from sleepbounds.settings import load
from sleepbounds.study.limits import MAX_BYTES
from sleepbounds.web import pages
from sleepbounds.web.middleware import errors, gate
from sleepbounds.web.middleware.formats import negotiate
from sleepbounds.web.middleware.metrics import count_request
from sleepbounds.web.middleware.proxy import ProxySettings, behind_proxy
from sleepbounds.web.pages.error_page import error_page, wants_page
from sleepbounds.web.routes import (
    analyze,
    audit,
    audit_events,
    cds,
    conformance,
    health,
    jwks,
    merges,
    openapi,
    reports,
    resources,
    withdraw,
)
from sleepbounds.web.servers.early_refusal import raise_refusal

_ROUTES = (
    conformance,
    openapi,
    health,
    jwks,
    audit_events,
    cds,
    analyze,
    audit,
    merges,
    withdraw,
    resources,
    reports,
    pages,
)
_ANSWER_IN_FHIR = {module.routes.name for module in (audit_events, analyze, conformance, resources, withdraw)}

log = structlog.get_logger()


def create_app(service: Service) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["sleepbounds"] = service
    # A chunked body is cut off at this length without an error, so the route must see one byte too many.
    app.config["MAX_CONTENT_LENGTH"] = MAX_BYTES + 1
    app.config["PROVIDE_AUTOMATIC_OPTIONS"] = False
    app.url_map.merge_slashes = False
    app.before_request(_begin)
    app.before_request(_repair_address)
    app.before_request(raise_refusal)
    app.before_request(gate.admit)
    app.before_request(_negotiate)
    app.after_request(_end)
    app.register_error_handler(Exception, _answer_error)
    for module in _ROUTES:
        app.register_blueprint(module.routes)
    app.wsgi_app = behind_proxy(app.wsgi_app, load(ProxySettings))  # type: ignore[assignment]
    return app


def _begin() -> None:
    given = request.headers.get("X-Request-Id", "")
    g.request_id = given if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", given) else uuid.uuid4().hex
    g.began = time.perf_counter()
    structlog.contextvars.bind_contextvars(request_id=g.request_id)


def _repair_address() -> None:
    """Werkzeug fails on a query's raw bytes, and drops a host with an underscore, as containers have."""
    request.query_string = quote_from_bytes(request.query_string, string.punctuation).encode()
    request.host = request.host or request.headers.get("Host", "")
    if not re.fullmatch(r"[\w.:\[\]-]+", request.host, re.ASCII):
        raise BadRequest("the Host header is not a host's name or address")


def _negotiate() -> None:
    if request.blueprint in _ANSWER_IN_FHIR:
        negotiate()


def _answer_error(error: Exception) -> AnyResponse:
    return error_page(error) if wants_page() else errors.answer(error)


def _end(response: Response) -> Response:
    response.headers["X-Request-Id"] = g.request_id
    response.headers["Cache-Control"] = "no-store"
    response.headers["X-Content-Type-Options"] = "nosniff"
    # The route's pattern stands in for the path and the query, which may name a patient.
    route, seconds = request.url_rule.rule if request.url_rule else None, time.perf_counter() - g.began
    count_request(route, response.status_code, seconds)
    if request.blueprint != health.routes.name or response.status_code != 200:
        log.info(
            "request",
            method=request.method if request.method in HTTPMethod.__members__ else "other",
            route=route,
            status=response.status_code,
            ms=round(seconds * 1000, 1),
        )
    structlog.contextvars.clear_contextvars()
    return response
