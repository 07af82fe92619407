"""The one gate that every request passes. A route that declares nothing is closed to everyone.

Every request to a closed route goes into the access log, whether it is answered or refused, and an
answer whose entry cannot be stored is not given. A route says whose data it gives, in one line:

    touched(*patients)                          # a search, a report or a list
    touched_job(job_id, "Observation/" + id)    # one stored result; the patient is looked up

A route that submits hands `current_visit()` to the `Submission` instead.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import structlog
from flask import after_this_request, current_app, g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from sleepbounds.app import Visit, authenticate
from sleepbounds.app.visits import touch_job
from sleepbounds.auth import Caller, Scope
from sleepbounds.web.context import current_service
from sleepbounds.web.visits import begin_visit, end_visit

COOKIE = "sleepbounds_token"

View = TypeVar("View", bound=Callable[..., object])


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
    """Declare that a route is a page, whose token may come in the cookie that signing in sets."""
    vars(view)["takes_cookie"] = True
    return view


def current_caller() -> Caller:
    caller: Caller = g.caller
    return caller


def current_visit() -> Visit:
    visit: Visit = g.visit
    return visit


def touched(*patients: str, what: str | None = None) -> None:
    for patient in patients:
        current_visit().touch(patient, what)


def touched_job(job_id: str, what: str) -> None:
    touch_job(current_service(), current_visit(), job_id, what)


def admit() -> None:
    if request.endpoint is None:
        return  # no route matched, so Flask goes on to 404 or 405
    view = current_app.view_functions[request.endpoint]
    if getattr(view, "is_open", False):
        return
    g.visit = visit = begin_visit()
    after_this_request(partial(end_visit, visit))
    g.caller = caller = _identify(view)
    visit.caller = caller.name
    structlog.contextvars.bind_contextvars(caller=caller.name)
    scopes = getattr(view, "scopes", ())
    if caller.scopes.isdisjoint(scopes):
        raise Forbidden(f"this call needs a token with the scope {' or '.join(scopes)}")


def _identify(view: object) -> Caller:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" and getattr(view, "takes_cookie", False):
        scheme, token = "bearer", request.cookies.get(COOKIE, "")
    if scheme.lower() != "bearer" or not token.strip():
        raise Unauthorized(
            "send `Authorization: Bearer TOKEN`; `sleepbounds token create NAME` makes a token",
            www_authenticate=WWWAuthenticate("Bearer", {"realm": "sleepbounds"}),
        )
    caller = authenticate(current_service(), token.strip())
    if caller is None:
        raise Unauthorized(
            "the token is unknown or revoked",
            www_authenticate=WWWAuthenticate("Bearer", {"realm": "sleepbounds", "error": "invalid_token"}),
        )
    return caller
