"""The events that a webhook takes, and the one that started a run."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.add_column("scheduled_tasks", sa.Column("webhook_events", sa.Text()))
    op.add_column("runs", sa.Column("event", sa.Text()))
