"""An act may be about one revision, and one rule."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("acts", sa.Column("report_id", sa.Text))
    op.add_column("acts", sa.Column("rule", sa.Text))
    op.create_index("acts_by_report", "acts", ["report_id"])
