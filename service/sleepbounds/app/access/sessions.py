"""The sessions of the pages. A browser holds a random secret, and the database knows whose it is."""

import secrets
from datetime import UTC, datetime, timedelta

from sleepbounds.app.service import Service
from sleepbounds.auth import Caller, RefusedTokenError, new_token, token_digest
from sleepbounds.auth.jwts import is_jwt, parse_jwt
from sleepbounds.auth.tokens import scopes_as_text, scopes_in
from sleepbounds.errors import InputError, quoted
from sleepbounds.store.access import sessions
from sleepbounds.store.access.sessions import SessionRow

LINK_PATH = "/app/sign-in/link"
LINK_LIFE = timedelta(days=7)


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def start_session(service: Service, caller: Caller, token: str | None = None) -> str:
    """Give the secret for the cookie. If the caller showed a `token`, the session does not outlive it."""
    secret, now = new_secret(), service.now()
    expires_at = now + timedelta(hours=service.sign_in_settings.session_hours)
    if token and is_jwt(token):
        expires_at = min(expires_at, datetime.fromtimestamp(parse_jwt(token).claims.exp, UTC))
    session = SessionRow(
        token_digest(secret),
        caller.name,
        scopes_as_text(caller.scopes),
        caller.subject,
        caller.fhir_user,
        token_digest(token) if token else None,
        now,
        _end_if_idle(service, expires_at),
        expires_at,
    )
    with service.database.writing() as connection:
        sessions.add(connection, session)
    return secret


def resume_session(service: Service, secret: str) -> Caller:
    """Raises RefusedTokenError. Nothing is cached, so a session ends at once in every process."""
    with service.database.reading() as connection:
        session = sessions.find_live(connection, token_digest(secret), service.now())
    if session is None:
        raise RefusedTokenError("the session has ended")
    with service.database.writing() as connection:
        sessions.prolong(connection, session.digest, _end_if_idle(service, session.expires_at))
    return Caller(
        session.name, scopes_in(session.scopes), subject=session.subject, fhir_user=session.fhir_user
    )


def timed_out_caller(service: Service, secret: str) -> Caller | None:
    """Whose session this lately was, unless it was signed out, ended or revoked. It allows nothing."""
    with service.database.reading() as connection:
        session = sessions.find_live(connection, token_digest(secret), service.now() - sessions.REMEMBERED)
    return Caller(session.name, frozenset(), subject=session.subject) if session else None


def end_session(service: Service, secret: str) -> None:
    with service.database.writing() as connection:
        sessions.remove(connection, token_digest(secret))


def list_sessions(service: Service) -> list[SessionRow]:
    with service.database.reading() as connection:
        return sessions.every_live(connection, service.now())


def end_sessions_of(service: Service, who: str | None) -> int:
    """`who` is a caller's name or a person's `sub`. None is everyone."""
    ended = [
        each.digest for each in list_sessions(service) if who is None or who in (each.name, each.subject)
    ]
    if who is not None and not ended:
        raise InputError(f"nobody is signed in as {quoted(who)}; `sleepbounds sessions` shows who is")
    with service.database.writing() as connection:
        sessions.remove(connection, *ended)
    return len(ended)


def sign_in_link(service: Service, caller: Caller) -> str:
    """The path and query of a link that signs in the first browser to follow it, and no other."""
    secret = new_token()
    with service.database.writing() as connection:
        sessions.add_link(
            connection,
            token_digest(secret),
            caller.name,
            scopes_as_text(caller.scopes),
            service.now() + LINK_LIFE,
        )
    return f"{LINK_PATH}?secret={secret}"


def follow_link(service: Service, secret: str, browser: str) -> Caller:
    """Raises RefusedTokenError. `browser` is a secret that the browser keeps."""
    with service.database.writing() as connection:
        found = sessions.claim_link(connection, token_digest(secret), token_digest(browser), service.now())
    if found is None:
        raise RefusedTokenError("the link has expired, or another browser has used it")
    name, scopes = found
    return Caller(name, scopes_in(scopes))


def _end_if_idle(service: Service, expires_at: datetime) -> datetime:
    return min(service.now() + timedelta(minutes=service.sign_in_settings.session_idle_minutes), expires_at)
