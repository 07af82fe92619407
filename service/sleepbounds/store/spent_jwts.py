"""The JWTs that CDS clients have used. All processes share the list, so each JWT works once."""

from datetime import datetime

from sqlalchemy import Connection, delete, insert

from sleepbounds.store.schema import spent_jwts


def spend(connection: Connection, digest: str, expires_at: datetime) -> None:
    """Raises IntegrityError for one that is spent."""
    connection.execute(insert(spent_jwts), {"digest": digest, "expires_at": expires_at})


def forget_expired(connection: Connection, before: datetime) -> None:
    connection.execute(delete(spent_jwts).where(spent_jwts.c.expires_at < before))
