"""The tables. The migration builds them, and makes the sealed ones append-only."""

from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)

SCHEMA_REVISION = "0001"


class Instant(TypeDecorator[datetime]):
    """An aware time, stored in UTC, since SQLite would drop its offset."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)  # PostgreSQL sessions are set to UTC


# SQLite keeps a table in the order of its key only if that key's type is spelled INTEGER.
RecordNumber = BigInteger().with_variant(Integer, "sqlite")

metadata = MetaData()


def _partial_index(name: str, column: str, where: str, unique: bool = False) -> Index:
    return Index(name, column, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


# Sealed: append-only.

contents = Table(
    "contents",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("deflated", LargeBinary, nullable=False),
)

records = Table(
    "records",
    metadata,
    Column("number", RecordNumber, primary_key=True, autoincrement=False),
    Column("digest", Text, nullable=False),
    Column("signature", LargeBinary, nullable=False),
    Column("deflated", LargeBinary, nullable=False),
)

public_keys = Table(
    "public_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("public_key", LargeBinary, nullable=False),
    Column("added_at", Instant, nullable=False),
)

# Projections of the records: append-only too.

analyses = Table(
    "analyses",
    metadata,
    Column("record_number", RecordNumber, ForeignKey("records.number"), primary_key=True),
    Column("id", Text, nullable=False),
    Column("study_id", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("issued", Instant),
    Column("patient", Text, nullable=False),
    Column("identifier_system", Text),
    Column("identifier_value", Text),
    Column("study_start", Instant),
    Column("study_end", Instant),
    Column("recorded_at", Instant, nullable=False),
    Column("status", Text, nullable=False),
    UniqueConstraint("id", name="analyses_by_id"),
    UniqueConstraint("study_id", "revision", name="analyses_by_study"),
    Index("analyses_by_patient", "patient", "record_number"),
    Index("analyses_by_identifier", "identifier_value"),
    Index("analyses_by_start", "study_start"),
)

findings = Table(
    "findings",
    metadata,
    Column("record_number", RecordNumber, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("code", Text, nullable=False),
    Column("rule", Text),
    Column("standard", Text),
    Column("inclusive", Text),
    Column("exclusive", Text),
    Column("uncertain", Boolean),
    Column("robust", Boolean),
    sqlite_with_rowid=False,
)

# Working state.

studies = Table(
    "studies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, nullable=False),  # a digest of what the study is known by
    Column("patient", Text, nullable=False),
    Column("current_record", RecordNumber),  # searches show only the analyses named here
    Column("retired_at", Instant),  # once set, the key is free for another study
    _partial_index("studies_live", "key", "retired_at IS NULL", unique=True),
    Index("studies_by_current_record", "current_record"),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("study_id", Text, ForeignKey("studies.id"), nullable=False),
    Column("revision", Integer, nullable=False),
    Column("replaces", Text),
    Column("study_digest", Text, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("issued", Instant),
    Column("preliminary", Boolean, nullable=False),
    Column("caller", Text, nullable=False),
    Column("received_at", Instant, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("submission", Text, nullable=False),  # this and the next two are digests of contents
    Column("fetched", Text),
    Column("basis", Text, nullable=False),
    Column("options", Text, nullable=False),
    Column("deliver", Boolean, nullable=False),
    Column("state", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("lease", Text),
    Column("due_at", Instant),  # when the sweeper looks at the job next; null once it has ended
    Column("ended_at", Instant),
    Column("failure", Text),
    UniqueConstraint("study_id", "revision", name="jobs_by_study"),
    _partial_index("jobs_unfinished", "due_at", "due_at IS NOT NULL"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("scopes", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("revoked_at", Instant),
    _partial_index("tokens_live", "name", "revoked_at IS NULL", unique=True),
)
