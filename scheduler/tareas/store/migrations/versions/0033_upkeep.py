"""A process says when its code was replaced, and the audit rows of runs are pruned with the runs."""

import sqlalchemy as sa
from alembic import op

revision = "0033"
down_revision = "0032"


def upgrade() -> None:
    op.add_column(
        "processes", sa.Column("outdated", sa.Boolean(), nullable=False, server_default=sa.text("false"))
    )
    where = sa.text("run_id IS NOT NULL")
    op.create_index("events_of_runs", "audit_events", ["at"], sqlite_where=where, postgresql_where=where)
