"""What keeps messages in order, the jobs that a beat fails at, and when the database was restored."""

import sqlalchemy as sa
from alembic import op

from tareas.store.schema.columns import Id, Instant

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("deliveries", sa.Column("about", Id))
    op.add_column("deliveries", sa.Column("stuck", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE deliveries SET about = coalesce("
        "(SELECT task_id FROM runs WHERE runs.id = deliveries.run_id), "
        "(SELECT task_id FROM approvals WHERE approvals.id = deliveries.approval_id), "
        "CASE WHEN path LIKE '/tasks/%' THEN substr(path, 8) END"
        ") WHERE status = 'pending'"
    )
    unsent = sa.text("status = 'pending'")
    op.create_index(
        "deliveries_unsent",
        "deliveries",
        ["about", "channel", "seq"],
        sqlite_where=unsent,
        postgresql_where=unsent,
    )
    op.add_column("processes", sa.Column("failing_jobs", sa.Text()))
    op.create_table("restores", sa.Column("at", Instant(), primary_key=True))
