"""API tokens, and used JWTs. A revoked token's row stays, so that an old record's caller can be traced."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from sleepbounds.store.schema import spent_jwts, tokens


class TokenRow(NamedTuple):
    name: str
    scopes: str
    """Separated by spaces."""
    created_at: datetime
    revoked_at: datetime | None = None


_LIVE = tokens.c.revoked_at.is_(None)
_ALL = select(*tokens.c[TokenRow._fields])
_BY_DIGEST = _ALL.where(tokens.c.digest == bindparam("digest"), _LIVE)


def add(connection: Connection, digest: str, token: TokenRow) -> None:
    connection.execute(insert(tokens), {"digest": digest, **token._asdict()})


def find_live(connection: Connection, digest: str) -> TokenRow | None:
    row = connection.execute(_BY_DIGEST, {"digest": digest}).first()
    return TokenRow(*row) if row else None


def every(connection: Connection) -> list[TokenRow]:
    return [TokenRow(*row) for row in connection.execute(_ALL.order_by(tokens.c.created_at))]


def revoke(connection: Connection, name: str, now: datetime) -> bool:
    revoked = update(tokens).where(tokens.c.name == name, _LIVE).values(revoked_at=now)
    return connection.execute(revoked).rowcount == 1


def spend(connection: Connection, digest: str, expires_at: datetime) -> None:
    """Record that a JWT has been used. Raises IntegrityError if it was used before."""
    connection.execute(insert(spent_jwts), {"digest": digest, "expires_at": expires_at})


def forget_expired(connection: Connection, before: datetime) -> None:
    connection.execute(delete(spent_jwts).where(spent_jwts.c.expires_at < before))
