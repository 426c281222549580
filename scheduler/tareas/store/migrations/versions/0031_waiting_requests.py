"""What a request shows while it waits, denials that last, and slots that only run their precheck."""

import sqlalchemy as sa
from alembic import op

from tareas.store.schema.columns import Instant

revision = "0031"
down_revision = "0030"


def upgrade() -> None:
    for table, name in (("approvals", "before_edit"), ("runs", "recheck")):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false()))
    for name in ("agent_words", "why_withdrawn"):
        op.add_column("approvals", sa.Column(name, sa.Text()))
    op.add_column("approvals", sa.Column("denied_until", Instant()))
    lasting = sa.text("denied_until IS NOT NULL")
    op.create_index(
        "approvals_denied_until",
        "approvals",
        ["task_id", "denied_until"],
        sqlite_where=lasting,
        postgresql_where=lasting,
    )
