"""The worklist's terms. Older records are only marked here, and the workers list them."""

from datetime import date

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_MARK = """INSERT INTO worklist (term, day, record_number)
SELECT 'unlisted', coalesce(study_day, :undated), record_number FROM analyses
UNION ALL
SELECT 'unlisted', :undated, record_number FROM acts WHERE other IS NOT NULL AND record_number IS NOT NULL"""


def upgrade() -> None:
    op.create_table(
        "worklist",
        sa.Column("term", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("record_number", sa.BigInteger, primary_key=True),
        sa.Index("worklist_by_record", "record_number", "term"),
        sqlite_with_rowid=False,
    )
    op.execute(sa.text(_MARK).bindparams(undated=date.min))
