"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INSTANT = sa.DateTime(timezone=True)
RECORD_NUMBER = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _create_sealed_tables()
    _create_search_tables()
    _create_studies()
    _create_jobs()
    _create_workers()
    _create_withdrawals()
    _create_deliveries()
    _create_tokens()
    _create_rejected_messages()
    _create_access_tables()


def _create_partial_index(name: str, table: str, column: str, where: str, unique: bool = False) -> None:
    clause = sa.text(where)
    op.create_index(name, table, [column], unique=unique, sqlite_where=clause, postgresql_where=clause)


def _create_sealed_tables() -> None:
    op.create_table(
        "contents",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("deflated", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "records",
        sa.Column("number", RECORD_NUMBER, primary_key=True, autoincrement=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("signature", sa.LargeBinary, nullable=False),
        sa.Column("deflated", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "public_keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("public_key", sa.LargeBinary, nullable=False),
        sa.Column("added_at", INSTANT, nullable=False),
    )


def _create_search_tables() -> None:
    op.create_table(
        "analyses",
        sa.Column("record_number", RECORD_NUMBER, sa.ForeignKey("records.number"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("study_id", sa.Text, nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("issued", INSTANT),
        sa.Column("patient", sa.Text, nullable=False),
        sa.Column("identifier_system", sa.Text),
        sa.Column("identifier_value", sa.Text),
        sa.Column("study_start", INSTANT),
        sa.Column("study_end", INSTANT),
        sa.Column("study_day", sa.Date),
        sa.Column("recorded_at", INSTANT, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("patient_identifier", sa.Text),
        sa.UniqueConstraint("id", name="analyses_by_id"),
        sa.UniqueConstraint("study_id", "revision", name="analyses_by_study"),
        sa.Index("analyses_by_patient", "patient", "record_number"),
        sa.Index("analyses_by_patient_identifier", "patient_identifier"),
        sa.Index("analyses_by_identifier", "identifier_value"),
        sa.Index("analyses_by_start", "study_start"),
    )
    op.create_table(
        "findings",
        sa.Column("record_number", RECORD_NUMBER, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("code", sa.Text, nullable=False),
        sa.Column("rule", sa.Text),
        sa.Column("standard", sa.Text),
        sa.Column("inclusive", sa.Text),
        sa.Column("exclusive", sa.Text),
        sa.Column("uncertain", sa.Boolean),
        sa.Column("robust", sa.Boolean),
        sa.Column("method", sa.Text),
        sa.Column("own_start", INSTANT),
        sa.Column("own_end", INSTANT),
        sqlite_with_rowid=False,
    )


def _create_studies() -> None:
    op.create_table(
        "studies",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("patient", sa.Text, nullable=False),
        sa.Column("identifier_system", sa.Text),
        sa.Column("identifier_value", sa.Text),
        sa.Column("current_record", RECORD_NUMBER),
        sa.Column("retired_at", INSTANT),
        sa.Index("studies_by_current_record", "current_record"),
        sa.Index("studies_by_patient", "patient"),
        sa.Index("studies_by_identifier", "identifier_value"),
    )
    _create_partial_index("studies_live", "studies", "key", "retired_at IS NULL", unique=True)


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("study_id", sa.Text, sa.ForeignKey("studies.id"), nullable=False),
        sa.Column("revision", sa.Integer, nullable=False),
        sa.Column("study_digest", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("issued", INSTANT),
        sa.Column("preliminary", sa.Boolean, nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("received_at", INSTANT, nullable=False),
        sa.Column("media_type", sa.Text, nullable=False),
        sa.Column("submission", sa.Text, nullable=False),
        sa.Column("fetched", sa.Text),
        sa.Column("basis", sa.Text, nullable=False),
        sa.Column("options", sa.Text, nullable=False),
        sa.Column("deliver", sa.Boolean, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("lease", sa.Text),
        sa.Column("due_at", INSTANT),
        sa.Column("ended_at", INSTANT),
        sa.Column("failure", sa.Text),
        sa.UniqueConstraint("study_id", "revision", name="jobs_by_study"),
        sa.Index("jobs_by_arrival", "received_at", "id"),
    )
    _create_partial_index("jobs_unfinished", "jobs", "due_at", "due_at IS NOT NULL")
    _create_partial_index("jobs_failed", "jobs", "ended_at", "state = 'failed'")


def _create_withdrawals() -> None:
    op.create_table(
        "withdrawals",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("study_id", sa.Text, sa.ForeignKey("studies.id"), nullable=False),
        sa.Column("patient", sa.Text, nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("withdrawn_at", INSTANT, nullable=False),
        sa.Column("last_record", RECORD_NUMBER),
        sa.Column("record_number", RECORD_NUMBER),
        sa.UniqueConstraint("study_id", name="withdrawals_by_study"),
        sa.Index("withdrawals_by_patient", "patient"),
        sa.Index("withdrawals_by_record", "record_number"),
    )


def _create_workers() -> None:
    op.create_table(
        "workers",
        sa.Column("host", sa.Text, primary_key=True),
        sa.Column("pid", sa.Integer, primary_key=True),
        sa.Column("seen_at", INSTANT, nullable=False),
    )


def _create_deliveries() -> None:
    op.create_table(
        "deliveries",
        sa.Column("id", RECORD_NUMBER, primary_key=True),
        sa.Column("study_id", sa.Text, sa.ForeignKey("studies.id"), nullable=False),
        sa.Column("report_id", sa.Text, nullable=False),
        sa.Column("is_withdrawal", sa.Boolean, nullable=False),
        sa.Column("route", sa.Text, nullable=False),
        sa.Column("lane", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", INSTANT),
        sa.Column("lease", sa.Text),
        sa.Column("leased_until", INSTANT),
        sa.Column("written", sa.Boolean, nullable=False),
        sa.Column("receipt", sa.Text),
        sa.Column("reason", sa.Text),
        sa.Column("ended_at", INSTANT),
        sa.Index("deliveries_by_study", "study_id"),
        sa.Index("deliveries_by_lane", "lane"),
        sa.Index("deliveries_due", "route", "due_at"),
    )
    _create_partial_index("deliveries_unfinished", "deliveries", "route", "ended_at IS NULL")


def _create_tokens() -> None:
    op.create_table(
        "tokens",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scopes", sa.Text, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("revoked_at", INSTANT),
    )
    _create_partial_index("tokens_live", "tokens", "name", "revoked_at IS NULL", unique=True)


def _create_access_tables() -> None:
    op.create_table(
        "accesses",
        sa.Column("number", RECORD_NUMBER, primary_key=True),
        sa.Column("at", INSTANT, nullable=False),
        sa.Column("caller", sa.Text),
        sa.Column("address", sa.Text),
        sa.Column("request_id", sa.Text),
        sa.Column("interaction", sa.Text, nullable=False),
        sa.Column("call", sa.Text, nullable=False),
        sa.Column("patient", sa.Text),
        sa.Column("what", sa.Text),
        sa.Column("outcome", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Index("accesses_by_patient", "patient", "number"),
        sa.Index("accesses_by_time", "at"),
    )
    op.create_table(
        "spent_jwts",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("expires_at", INSTANT, nullable=False),
        sa.Index("spent_jwts_by_expiry", "expires_at"),
    )


def _create_rejected_messages() -> None:
    op.create_table(
        "rejected_messages",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("received_at", INSTANT, nullable=False),
        sa.Column("caller", sa.Text, nullable=False),
        sa.Column("control_id", sa.Text, nullable=False),
        sa.Column("about", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("superseded", sa.Boolean, nullable=False),
        sa.Column("deflated", sa.LargeBinary, nullable=False),
    )
    op.create_index("rejected_messages_by_study", "rejected_messages", ["about"])
