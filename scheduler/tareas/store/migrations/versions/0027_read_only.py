"""The read-only grant: what a request offers, whether it was taken, and which steps ran under it."""

import sqlalchemy as sa
from alembic import op

revision = "0027"
down_revision = "0026"


def upgrade() -> None:
    op.add_column("approvals", sa.Column("read_only_paths", sa.Text()))
    for table in ("approvals", "steps"):
        op.add_column(table, sa.Column("read_only", sa.Boolean(), nullable=False, server_default=sa.false()))
