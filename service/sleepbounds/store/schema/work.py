"""The tables of the work that waits, and of the workers that do it."""

from sqlalchemy import BigInteger, Boolean, Column, ForeignKey, Index, Integer, Table, Text, UniqueConstraint

from sleepbounds.store.schema.common import Instant, RecordNumber, metadata, partial_index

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
    partial_index("jobs_unfinished", "due_at", "due_at IS NOT NULL"),
    partial_index("jobs_failed", "ended_at", "state = 'failed'"),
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
    partial_index("deliveries_leased", "leased_until", "leased_until IS NOT NULL"),
    partial_index("deliveries_waiting", "due_at", "due_at IS NOT NULL"),
    Index("deliveries_by_study", "study_id"),
    Index("deliveries_by_lane", "lane"),
    Index("deliveries_due", "route", "due_at"),
    partial_index("deliveries_unfinished", "route", "ended_at IS NULL"),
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

identity_checks = Table(
    "identity_checks",
    metadata,
    Column("study_id", Text, primary_key=True),
    Column("report_id", Text, nullable=False),
    Column("due_at", Instant),  # null once the EHR has answered
    Column("postponed_at", Instant),  # when the wait for `due_at` began
    Column("attempts", Integer, nullable=False),
    Column("addressee", Text),
    partial_index("identity_checks_due", "due_at", "due_at IS NOT NULL"),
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
