"""Logins to MCP servers."""

import sqlalchemy as sa
from alembic import op

from tareas.store.schema.columns import Id, Instant

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.create_table(
        "server_logins",
        sa.Column("key", Id, primary_key=True),
        sa.Column("server", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("expires_at", Instant()),
    )
