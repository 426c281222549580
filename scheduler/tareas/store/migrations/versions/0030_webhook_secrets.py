"""Each run looks up the webhooks' secrets, to mask them."""

import sqlalchemy as sa
from alembic import op

revision = "0030"
down_revision = "0029"


def upgrade() -> None:
    where = sa.text("webhook_secret IS NOT NULL")
    op.create_index(
        "tasks_webhook_secret",
        "scheduled_tasks",
        ["webhook_secret"],
        sqlite_where=where,
        postgresql_where=where,
    )
