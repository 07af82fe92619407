"""The append-only tables: the chain, what it rests on, and the rows that follow from it."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
)

from sleepbounds.store.schema.common import Instant, RecordNumber, metadata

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
