"""Authentication and authorisation of every request. A route that declares no scope is closed to everyone.

Every request to a route that needs a token goes into the access log, even if it is refused. If the entry
cannot be stored, the response is withheld. A route says whose data it returns, in one line:

    note_patients(*patients)                 # a search, a report or a list
    note_job(job_id, "Observation/" + id)    # one stored result; the patient is looked up

A route that submits hands `current_access()` to the `Submission` instead.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

import structlog
from flask import Response, after_this_request, current_app, g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, ServiceUnavailable, Unauthorized

from sleepbounds.app.access.access_log import Access, log_access, note_patient_of_job
from sleepbounds.app.access.authentication import authenticate
from sleepbounds.app.access.sessions import resume_session
from sleepbounds.app.results.stored_reports import REPORT_ID
from sleepbounds.auth import Caller, RefusedTokenError, Scope
from sleepbounds.auth.key_set import RETRY_S, KeysUnavailableError
from sleepbounds.auth.people import is_person
from sleepbounds.auth.smart import JWT_CALLER, in_smart_terms, scope_for_type
from sleepbounds.errors import InputError
from sleepbounds.fhir.search.query import PATIENT
from sleepbounds.record.access import AccessOutcome, Interaction
from sleepbounds.store import UnavailableError
from sleepbounds.study.limits import MAX_BYTES
from sleepbounds.web.context import current_service, root_url

COOKIE = "sleepbounds_session"

_OF_ONE_TYPE = re.compile(r"/fhir/(?P<type>[A-Za-z]+)(/(?P<id>[^/$]+)(/\$(report|letter))?)?")

View = TypeVar("View", bound=Callable[..., object])

_CHOICES_OF_VIEW = {"rule", "from", "to", "state", "policy", "date-order", "format", "version"}
_PLAIN = "/$:|,"
_RESULT_ID = re.compile(rf"/({REPORT_ID.pattern})\b")


class LacksScope(Forbidden):
    def __init__(self, caller: Caller, scopes: tuple[Scope, ...]) -> None:
        names = map(in_smart_terms, scopes) if caller.name.startswith(JWT_CALLER) else scopes
        self.scopes = tuple(names)
        super().__init__(f"this call needs a token with the scope {' or '.join(self.scopes)}")


def open_to_all(view: View) -> View:
    """Declare that a route gives no patient data."""
    vars(view)["is_open"] = True
    return view


def needs(*scopes: Scope) -> Callable[[View], View]:
    """Declare the scopes of which a caller must hold at least one."""

    def declare(view: View) -> View:
        vars(view)["scopes"] = scopes
        return view

    return declare


def takes_cookie(view: View) -> View:
    """Declare that a route is a page, which takes the cookie of a session in place of a token."""
    vars(view)["takes_cookie"] = True
    return view


def takes_cds_jwt(view: View) -> View:
    """Declare that a route is a CDS service, where the JWT of a trusted CDS client counts as `read`."""
    vars(view)["takes_cds_jwt"] = True
    return view


def takes_at_most(limit: int) -> Callable[[View], View]:
    """Declare a route's own limit in bytes, since a body far over it is refused before the route runs."""

    def declare(view: View) -> View:
        vars(view)["body_limit"] = limit
        return view

    return declare


def body_limit() -> int:
    return (request.endpoint and _declared("body_limit")) or MAX_BYTES


def current_caller() -> Caller:
    caller: Caller = g.caller
    return caller


def current_access() -> Access:
    access: Access = g.access
    return access


def note_patients(*patients: str | None, what: str | None = None) -> None:
    for patient in patients:
        current_access().note_patient(patient, what)


def note_job(job_id: str, what: str) -> None:
    note_patient_of_job(current_service(), current_access(), job_id, what)


def admit() -> None:
    if request.endpoint is None:
        return  # no route matched, so Flask goes on to 404 or 405
    if _declared("is_open"):
        return
    g.caller = caller = identify(_authenticate)
    scopes = _declared("scopes") or ()
    if caller.scopes.isdisjoint(scopes) and not _may_read_type(caller, scopes):
        raise LacksScope(caller, scopes)


def identify(find_caller: Callable[[], Caller]) -> Caller:
    """Put this request in the access log, and give its caller or raise `Unauthorized`."""
    g.access = access = _begin_log_entry()
    after_this_request(partial(_finish_log_entry, access))
    try:
        caller = find_caller()
    except RefusedTokenError as error:
        raise _unauthorized(str(error), error="invalid_token") from None
    except KeysUnavailableError:
        log_access(current_service(), access, AccessOutcome.FAILED, "the issuer's keys are unavailable")
        raise ServiceUnavailable(
            "the keys of the token's issuer cannot be had", retry_after=RETRY_S
        ) from None
    access.caller, access.subject, access.fhir_user = caller.name, caller.subject, caller.fhir_user
    # Who a person is stays in the access log, under the same request id.
    structlog.contextvars.bind_contextvars(caller="person" if is_person(caller) else caller.name)
    return caller


def _declared(name: str) -> Any:
    return getattr(current_app.view_functions[request.endpoint or ""], name, None)


def _authenticate() -> Caller:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token.strip():
        cds_url = root_url() + request.path if _declared("takes_cds_jwt") else None
        return authenticate(current_service(), token.strip(), cds_url)
    if _declared("takes_cookie") and (secret := request.cookies.get(COOKIE)):
        return resume_session(current_service(), secret)
    raise _unauthorized("send `Authorization: Bearer TOKEN`; `sleepbounds token create NAME` makes a token")


def _unauthorized(text: str, **challenge: str) -> Unauthorized:
    return Unauthorized(
        text, www_authenticate=WWWAuthenticate("Bearer", {"realm": "sleepbounds", **challenge})
    )


def _may_read_type(caller: Caller, scopes: tuple[Scope, ...]) -> bool:
    """Whether a SMART scope for one resource type covers this call, which must give that type alone."""
    found = _OF_ONE_TYPE.fullmatch(request.path)
    if found is None or scope_for_type(found["type"]) not in scopes:
        return False
    if found["id"] in (None, "_search"):
        return (found["type"], "s") in caller.rights and current_access().interaction is Interaction.SEARCH
    return (found["type"], "r") in caller.rights and request.method in ("GET", "HEAD")


def _begin_log_entry() -> Access:
    if _declared("is_open"):  # a sign-in, whose query holds secrets
        return Access(None, _call(()), Interaction.OPERATION, request.remote_addr, g.request_id)
    call = _call(request.args.items(multi=True))
    return Access(None, call, _interaction(), request.remote_addr, g.request_id)


def _finish_log_entry(access: Access, response: Response) -> Response:
    """Log the request, and return its response. If the entry cannot be stored, return an error instead."""
    status = HTTPStatus(response.status_code)
    if status is HTTPStatus.SERVICE_UNAVAILABLE:
        return response  # it holds no patient data, and logging would fail too
    if access.interaction is Interaction.SEARCH and status is HTTPStatus.OK:
        # A posted search's query is its body.
        access.call = _call([*request.args.items(multi=True), *request.form.items(multi=True)])
    outcome = {4: AccessOutcome.REFUSED, 5: AccessOutcome.FAILED}.get(status // 100, AccessOutcome.SUCCESS)
    reason = None if status is HTTPStatus.OK else f"{status:d} {status.phrase}"
    try:
        if access.caller and not access.patients:
            _note_patient_in_url(access)
        log_access(current_service(), access, outcome, reason)
    except UnavailableError as error:
        return current_app.make_response(current_app.handle_user_exception(error))
    return response


def _note_patient_in_url(access: Access) -> None:
    """If the route named no patient, as after a refusal, find in the URL whose data was asked for."""
    if found := _RESULT_ID.search(request.path):
        note_patient_of_job(current_service(), access, found[1], None)
    elif (wanted := request.args.get("patient")) and not _is_unlogged("patient"):
        with suppress(InputError):
            access.note_patient(PATIENT.parse(wanted))


def _call(parameters: Iterable[tuple[str, str]]) -> str:
    """The request line for the log. It is encoded again, so an oddly escaped token is still redacted."""
    query = urlencode(
        [(name, "REDACTED" if _is_unlogged(name) else v) for name, v in parameters], safe=_PLAIN
    )
    return f"{request.method} {quote(request.path, safe=_PLAIN)}{'?' if query else ''}{query}"


def _is_unlogged(parameter: str) -> bool:
    """A page's query may hold a patient's name, and the access log outlives an erasure."""
    return bool(_declared("takes_cookie")) and parameter not in _CHOICES_OF_VIEW


def _interaction() -> Interaction:
    if request.path.endswith("/_search"):
        return Interaction.SEARCH
    if request.method not in ("GET", "HEAD") or "$" in request.path:
        return Interaction.OPERATION
    names_one = any(name.endswith("id") for name in request.view_args or ())
    return Interaction.READ if names_one else Interaction.SEARCH
