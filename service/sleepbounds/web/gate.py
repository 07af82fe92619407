"""The one gate that every request passes. A route that declares nothing is closed to everyone."""

from collections.abc import Callable
from typing import TypeVar

import structlog
from flask import current_app, g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from sleepbounds.app import authenticate
from sleepbounds.auth import Caller, Scope
from sleepbounds.web.context import current_service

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


def current_caller() -> Caller:
    caller: Caller = g.caller
    return caller


def admit() -> None:
    if request.endpoint is None:
        return  # no route matched, so Flask goes on to 404 or 405
    view = current_app.view_functions[request.endpoint]
    if getattr(view, "is_open", False):
        return
    g.caller = caller = _identify()
    structlog.contextvars.bind_contextvars(caller=caller.name)
    scopes = getattr(view, "scopes", ())
    if caller.scopes.isdisjoint(scopes):
        raise Forbidden(f"this call needs a token with the scope {' or '.join(scopes)}")


def _identify() -> Caller:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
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
