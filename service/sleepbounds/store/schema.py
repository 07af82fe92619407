"""The tables. Migrations build them, and guard those in `APPEND_ONLY`."""

from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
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

SCHEMA_REVISION = "0010"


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

retired_keys = Table(
    "retired_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("checkpoint", Text, nullable=False),  # the end of the chain when the key was retired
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
    Column("study_day", Date),  # on which it began, in the lab's zone
    Column("recorded_at", Instant, nullable=False),
    Column("status", Text, nullable=False),
    Column("patient_identifier", Text),
    UniqueConstraint("id", name="analyses_by_id"),
    UniqueConstraint("study_id", "revision", name="analyses_by_study"),
    Index("analyses_by_patient", "patient", "record_number"),
    Index("analyses_by_patient_identifier", "patient_identifier"),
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
    Column("method", Text),
    Column("own_start", Instant),
    Column("own_end", Instant),
    sqlite_with_rowid=False,
)

access_batches = Table(
    "access_batches",
    metadata,
    Column("record_number", RecordNumber, primary_key=True, autoincrement=False),
    Column("last_event", BigInteger, nullable=False),
)

erased_records = Table(
    "erased_records",
    metadata,
    Column("number", RecordNumber, primary_key=True, autoincrement=False),
    Column("report_id", Text),
    Column("record_number", RecordNumber, nullable=False),  # of the erasure
    Index("erased_records_by_report", "report_id"),
    Index("erased_records_by_erasure", "record_number"),
)

# The access log: append-only too.

accesses = Table(
    "accesses",
    metadata,
    Column("number", RecordNumber, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("caller", Text),
    Column("address", Text),
    Column("request_id", Text),
    Column("interaction", Text, nullable=False),
    Column("call", Text, nullable=False),
    Column("patient", Text),
    Column("what", Text),
    Column("outcome", Text, nullable=False),
    Column("reason", Text),
    Column("subject", Text),
    Column("fhir_user", Text),
    Column("hook_user", Text),
    Index("accesses_by_patient", "patient", "number"),
    Index("accesses_by_time", "at"),
)

APPEND_ONLY = (
    contents,
    records,
    public_keys,
    analyses,
    findings,
    accesses,
    retired_keys,
    access_batches,
    erased_records,
)

# Working state.

studies = Table(
    "studies",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text, nullable=False),  # a digest of what the study is known by
    Column("patient", Text, nullable=False),
    Column("identifier_system", Text),
    Column("identifier_value", Text),
    Column("current_record", RecordNumber),  # searches show only the analyses named here
    Column("retired_at", Instant),  # once set, the key is free for another study
    _partial_index("studies_live", "key", "retired_at IS NULL", unique=True),
    Index("studies_by_current_record", "current_record"),
    Index("studies_by_patient", "patient"),
    Index("studies_by_identifier", "identifier_value"),
)

# An aid to finding, whose terms follow from the records and the acts. A term's rows lie in the list's order.
worklist = Table(
    "worklist",
    metadata,
    # Compared byte by byte, so that the terms with one prefix are one range.
    Column("term", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("record_number", BigInteger, primary_key=True),
    Index("worklist_by_record", "record_number", "term"),
    sqlite_with_rowid=False,
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("study_id", Text, ForeignKey("studies.id"), nullable=False),
    Column("revision", Integer, nullable=False),
    Column("study_digest", Text, nullable=False),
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
    Column("submitted_digest", Text),
    Column("scoring_digest", Text),
    UniqueConstraint("study_id", "revision", name="jobs_by_study"),
    Index("jobs_by_submission", "submission"),
    Index("jobs_by_arrival", "received_at", "id"),
    _partial_index("jobs_unfinished", "due_at", "due_at IS NOT NULL"),
    _partial_index("jobs_failed", "ended_at", "state = 'failed'"),
)

fact_requests = Table(
    "fact_requests",
    metadata,
    Column("study_id", Text, ForeignKey("studies.id"), primary_key=True),
    Column("job_id", Text, nullable=False),
    Column("since", Instant, nullable=False),
    Column("due_at", Instant, nullable=False),
    Column("until", Instant),
    Column("postponed_at", Instant),  # when the wait for `due_at` began
    Index("fact_requests_due", "due_at"),
)

workers = Table(
    "workers",
    metadata,
    Column("host", Text, primary_key=True),
    Column("pid", Integer, primary_key=True),
    Column("seen_at", Instant, nullable=False),
)

# How far the background check of the records has come. It has one row.
verification = Table(
    "verification",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("newest", BigInteger, nullable=False),
    Column("newest_digest", Text, nullable=False),
    Column("revisited", BigInteger, nullable=False),
    Column("checked_at", Instant, nullable=False),
    Column("round_ended_at", Instant),
)

faults = Table(
    "faults",
    metadata,
    Column("found_by", Text, primary_key=True),
    Column("number", BigInteger, primary_key=True),  # of the record, or 0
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

rejected_messages = Table(
    "rejected_messages",
    metadata,
    Column("id", Text, primary_key=True),
    Column("received_at", Instant, nullable=False),
    Column("caller", Text, nullable=False),
    Column("control_id", Text, nullable=False),
    Column("about", Text),
    Column("reason", Text, nullable=False),
    Column("superseded", Boolean, nullable=False),
    Column("deflated", LargeBinary, nullable=False),
    Index("rejected_messages_by_study", "about"),
)

# Files that a person has uploaded and not yet saved. Nothing here is part of the record.
uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("used_at", Instant, nullable=False),
    Column("size", Integer, nullable=False),
    Column("entries", Text, nullable=False),  # JSON
    Column("patients", Text),  # JSON, for an erasure; null while it is not known whose the files are
    Column("report_id", Text),  # once saved, all that is left
    Index("uploads_by_owner", "owner"),
    Index("uploads_by_use", "used_at"),
)

# Apart, since SQLite writes a whole row again whenever part of it changes.
upload_files = Table(
    "upload_files",
    metadata,
    Column("upload_id", Text, ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
    Column("packed", LargeBinary, nullable=False),
)

withdrawals = Table(
    "withdrawals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("study_id", Text, ForeignKey("studies.id"), nullable=False),
    Column("patient", Text, nullable=False),
    Column("caller", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("withdrawn_at", Instant, nullable=False),
    Column("last_record", RecordNumber),  # what a search for `entered-in-error` shows
    Column("record_number", RecordNumber),  # null until a worker has sealed it
    Index("withdrawals_by_study", "study_id"),
    Index("withdrawals_by_patient", "patient"),
    Index("withdrawals_by_record", "record_number"),
)

acts = Table(
    "acts",
    metadata,
    Column("number", RecordNumber, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("id", Text, nullable=False),
    Column("patient", Text, nullable=False),
    Column("other", Text),
    Column("study_id", Text),
    Column("undoes", Text),
    Column("caller", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("acted_at", Instant, nullable=False),
    Column("record_number", RecordNumber),  # null until a worker has sealed it
    Column("report_id", Text),
    Column("rule", Text),
    *(Index(f"acts_by_{name}", name) for name in ("kind", "patient", "other", "study_id", "undoes")),
    Index("acts_by_report", "report_id"),
    Index("acts_by_record", "record_number"),
)

# The keys that one submission gave for its patient.
patient_keys = Table(
    "patient_keys",
    metadata,
    Column("job_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("study_id", Text, nullable=False),
    Column("born_from", Date),
    Column("born_until", Date),
    Index("patient_keys_by_key", "key"),
)

identity_checks = Table(
    "identity_checks",
    metadata,
    Column("study_id", Text, primary_key=True),
    Column("report_id", Text, nullable=False),
    Column("due_at", Instant),  # null once the EHR has answered
    Column("postponed_at", Instant),  # when the wait for `due_at` began
    Column("attempts", Integer, nullable=False),
    Column("addressee", Text),
    _partial_index("identity_checks_due", "due_at", "due_at IS NOT NULL"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", RecordNumber, primary_key=True),
    Column("study_id", Text, ForeignKey("studies.id"), nullable=False),
    Column("report_id", Text, nullable=False),
    Column("is_withdrawal", Boolean, nullable=False),
    Column("route", Text, nullable=False),
    Column("lane", Text, nullable=False),  # rows that share one go in order
    Column("state", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Instant),
    Column("lease", Text),
    Column("postponed_at", Instant),  # when the wait for `due_at` began
    Column("leased_until", Instant),
    Column("written", Boolean, nullable=False),
    Column("receipt", Text),
    Column("reason", Text),
    Column("ended_at", Instant),
    Column("addressee", Text),  # whom it was written to, which is where its withdrawal goes
    _partial_index("deliveries_leased", "leased_until", "leased_until IS NOT NULL"),
    _partial_index("deliveries_waiting", "due_at", "due_at IS NOT NULL"),
    Index("deliveries_by_study", "study_id"),
    Index("deliveries_by_lane", "lane"),
    Index("deliveries_due", "route", "due_at"),
    _partial_index("deliveries_unfinished", "route", "ended_at IS NULL"),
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
