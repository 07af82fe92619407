"""The tables that say whose each study is and where it stands, and those of files not yet filed."""

from sqlalchemy import BigInteger, Boolean, Column, Date, ForeignKey, Index, Integer, LargeBinary, Table, Text

from sleepbounds.store.schema.common import Instant, RecordNumber, metadata, partial_index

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
    partial_index("studies_live", "key", "retired_at IS NULL", unique=True),
    Index("studies_by_current_record", "current_record"),
    Index("studies_by_patient", "patient"),
    Index("studies_by_identifier", "identifier_value"),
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
