"""SMART Backend Services as a client: a signed assertion is traded for a short-lived access token."""

import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, TypeVar

import httpx
from joserfc import jwt
from msgspec import Meta, Struct

from sleepbounds.ehr.answers import decode
from sleepbounds.ehr.client_keys import ClientKey
from sleepbounds.ehr.failures import TransientError
from sleepbounds.ehr.settings import EhrSettings, Route, address, is_private
from sleepbounds.ehr.transport import HttpAnswer
from sleepbounds.ehr.waits import Wait
from sleepbounds.settings import variable

ASSERTION_LIFE_S = 240
"""SMART allows five minutes. One is left over for clocks that differ."""
RENEW_AFTER_SHARE = 0.8

_ASSERTION_TYPE = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
_OAUTH_ERRORS = ("invalid_client", "invalid_grant", "invalid_request", "invalid_scope", "unauthorized_client")
_ROUTE_SCOPES = {
    Route.FHIR: ("Observation.crus", "DiagnosticReport.crus", "Device.crs", "Provenance.crs"),
    Route.DOCUMENT: ("DocumentReference.crus", "Encounter.rs"),
    Route.HL7: (),
}

Send = Callable[[httpx.Request], HttpAnswer]
_Body = TypeVar("_Body")


class _Discovery(Struct):
    token_endpoint: str


class _Grant(Struct):
    access_token: Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]
    token_type: Annotated[str, Meta(pattern=r"(?i)\Abearer\Z")]
    expires_in: Annotated[float, Meta(ge=0, le=10**9)] = 300


def scopes_for(settings: EhrSettings) -> str:
    """The scopes that the settings name, or else only those that the routes and the fetch need."""
    scopes = ["Patient.rs", *(scope for route in settings.routes for scope in _ROUTE_SCOPES[route])]
    if settings.ehr_fetch:
        scopes += ["Condition.rs"] if Route.FHIR in settings.routes else ["Condition.rs", "Observation.rs"]
    return settings.ehr_scopes or " ".join(f"system/{scope}" for scope in scopes)


class TokenCache:
    """Threads that race may each get a token, which is harmless; a lock would make one wait for another."""

    def __init__(self, settings: EhrSettings, key: ClientKey, now: Callable[[], datetime]) -> None:
        self._settings, self._key, self._now = settings, key, now
        self._held: tuple[str, Wait] | None = None

    def get(self, send: Send) -> str:
        held, now = self._held, self._now()
        if held is None or not held[1].lasts(now):
            grant = self._ask(send)
            held = self._held = grant.access_token, Wait(now, RENEW_AFTER_SHARE * grant.expires_in)
        return held[0]

    def forget(self) -> None:
        self._held = None

    def _ask(self, send: Send) -> _Grant:
        url = (self._settings.ehr_token_url or self._discover(send)).strip()
        form = {
            "grant_type": "client_credentials",
            "scope": scopes_for(self._settings),
            "client_assertion_type": _ASSERTION_TYPE,
            "client_assertion": self._assertion(url),
        }
        request = httpx.Request("POST", url, data=form, headers={"Accept": "application/json"})
        return self._read(send(request), _Grant, "the token endpoint")

    def _assertion(self, audience: str) -> str:
        key, algorithm = self._key
        client, expires = self._settings.ehr_client_id, int(self._now().timestamp()) + ASSERTION_LIFE_S
        claims = {"iss": client, "sub": client, "aud": audience, "exp": expires, "jti": uuid.uuid4().hex}
        header = {"alg": algorithm, "kid": key.thumbprint(), "typ": "JWT"}
        return jwt.encode(header, claims, key, algorithms=[algorithm])

    def _discover(self, send: Send) -> str:
        base = address(self._settings, "ehr_url")
        url = f"{str(base).rstrip('/')}/.well-known/smart-configuration"
        request = httpx.Request("GET", url, headers={"Accept": "application/json"})
        endpoint = self._read(send(request), _Discovery, "SMART discovery").token_endpoint
        if not _may_sign_in_at(endpoint, self._settings):
            raise TransientError(f"the discovered token endpoint has no TLS; set {variable('ehr_token_url')}")
        return endpoint

    def _read(self, answer: HttpAnswer, kind: type[_Body], who: str) -> _Body:
        """A failure here is no fault of one delivery, so it is tried again whatever its status."""
        if answer.status != 200:
            error = next((f" ({name})" for name in _OAUTH_ERRORS if name.encode() in answer.body), "")
            wait_s = answer.retry_after_s(self._now())
            raise TransientError(f"{who} answered {answer.status}{error}", wait_s=wait_s)
        try:
            return decode(answer.body, kind)
        except TransientError:
            raise TransientError(f"the answer of {who} is not what SMART specifies") from None


def _may_sign_in_at(endpoint: str, settings: EhrSettings) -> bool:
    """A discovered endpoint is often on another host, but may never be less private than the FHIR server."""
    try:
        url = httpx.URL(endpoint)
    except httpx.InvalidURL:
        return False
    return url.scheme in ("https", address(settings, "ehr_url").scheme) and is_private(url, settings)
