"""Which host a worker is on, and which has the files of a run or a task."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    for table in ("processes", "runs", "scheduled_tasks"):
        op.add_column(table, sa.Column("host", sa.Text()))
