"""The audit trail keeps the old and the new value of what an edit changed."""

import sqlalchemy as sa
from alembic import op

revision = "0029"
down_revision = "0028"


def upgrade() -> None:
    op.add_column("audit_events", sa.Column("changes", sa.Text()))
