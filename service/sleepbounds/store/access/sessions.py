"""The sessions of signed-in browsers, and the links that start one. Secrets are stored as digests."""

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, delete, insert, or_, select, update

from sleepbounds.store.schema import sessions, sign_in_links, tokens

REMEMBERED = timedelta(hours=12)
"""How long the row outlives a session that timed out, to tell whose a late form is."""


class SessionRow(NamedTuple):
    digest: str
    name: str
    scopes: str
    """Separated by spaces."""
    subject: str | None
    fhir_user: str | None
    token_digest: str | None
    started_at: datetime
    ends_at: datetime
    """Each request puts this off, but never beyond `expires_at`."""
    expires_at: datetime


def add(connection: Connection, session: SessionRow) -> None:
    connection.execute(insert(sessions), session._asdict())


def _live(now: datetime) -> Select[Any]:
    with_token = sessions.outerjoin(tokens, tokens.c.digest == sessions.c.token_digest)
    rows = select(*sessions.c[SessionRow._fields]).select_from(with_token)
    return rows.where(sessions.c.ends_at > now, tokens.c.revoked_at.is_(None))


def find_live(connection: Connection, digest: str, now: datetime) -> SessionRow | None:
    row = connection.execute(_live(now).where(sessions.c.digest == digest)).first()
    return SessionRow._make(row) if row else None


def every_live(connection: Connection, now: datetime) -> list[SessionRow]:
    return [SessionRow._make(row) for row in connection.execute(_live(now).order_by(sessions.c.started_at))]


def prolong(connection: Connection, digest: str, ends_at: datetime) -> None:
    connection.execute(update(sessions).where(sessions.c.digest == digest).values(ends_at=ends_at))


def remove(connection: Connection, *digests: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.digest.in_(digests)))


def forget_ended(connection: Connection, now: datetime) -> None:
    connection.execute(delete(sessions).where(sessions.c.ends_at <= now - REMEMBERED))
    connection.execute(delete(sign_in_links).where(sign_in_links.c.expires_at <= now))


def add_link(connection: Connection, digest: str, name: str, scopes: str, expires_at: datetime) -> None:
    connection.execute(
        insert(sign_in_links).values(digest=digest, name=name, scopes=scopes, expires_at=expires_at)
    )


def claim_link(connection: Connection, digest: str, browser: str, now: datetime) -> tuple[str, str] | None:
    """Bind the link to this browser, and give its name and scopes. None if another browser has it."""
    link = sign_in_links.c
    is_free = or_(link.browser_digest.is_(None), link.browser_digest == browser)
    claim = update(sign_in_links).where(link.digest == digest, link.expires_at > now, is_free)
    row = connection.execute(claim.values(browser_digest=browser).returning(link.name, link.scopes)).first()
    return (row.name, row.scopes) if row else None
