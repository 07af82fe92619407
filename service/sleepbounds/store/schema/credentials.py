"""The tables of tokens and sessions. Each secret is stored as its digest."""

from sqlalchemy import Column, Index, Table, Text

from sleepbounds.store.schema.common import Instant, metadata, partial_index

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("revoked_at", Instant),
    partial_index("tokens_live", "name", "revoked_at IS NULL", unique=True),
)

# The JWTs that CDS clients have used, each kept until it expires.
spent_jwts = Table(
    "spent_jwts",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("expires_at", Instant, nullable=False),
    Index("spent_jwts_by_expiry", "expires_at"),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("subject", Text),
    Column("fhir_user", Text),
    Column("token_digest", Text),  # of the token or JWT that signed in
    Column("started_at", Instant, nullable=False),
    Column("ends_at", Instant, nullable=False),
    Column("expires_at", Instant, nullable=False),
    Index("sessions_by_end", "ends_at"),
)

sign_in_links = Table(
    "sign_in_links",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("browser_digest", Text),  # set by the first browser that follows the link
    Column("expires_at", Instant, nullable=False),
    Index("sign_in_links_by_expiry", "expires_at"),
)
