"""People and their sessions, questions, replies, and what two-way channels keep."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")
INSTANT = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    for table, names in {
        "scheduled_tasks": ("chat",),
        "runs": ("message", "sender", "sender_role", "chat"),
        "approvals": ("choices", "answer"),
        "deliveries": ("address", "chat", "message_id", "thread", "secret", "shown"),
    }.items():
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text()))
    op.add_column("runs", sa.Column("reply_to", ID))
    op.add_column(
        "runs", sa.Column("scheduling", sa.Boolean(), nullable=False, server_default=sa.text("false"))
    )
    for name, columns in (
        ("deliveries_thread", ["thread", "chat"]),
        ("deliveries_of_approval", ["approval_id"]),
    ):
        where = sa.text(f"{columns[0]} IS NOT NULL")
        op.create_index(name, "deliveries", columns, sqlite_where=where, postgresql_where=where)
    op.create_table(
        "people",
        sa.Column("id", ID, primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("token_hash", ID, nullable=False),
        sa.Column("telegram", sa.Text()),
        sa.Column("slack", sa.Text()),
        sa.Column("created_at", INSTANT, nullable=False),
    )
    for name in ("name", "token_hash", "telegram", "slack"):
        op.create_index(f"people_{name}", "people", [name], unique=True)
    op.create_table(
        "sessions",
        sa.Column("hash", ID, primary_key=True),
        sa.Column("token_hash", ID, nullable=False),
        sa.Column("expires_at", INSTANT, nullable=False),
    )
    op.create_table(
        "listeners",
        sa.Column("receiver", ID, primary_key=True),
        sa.Column("channels", sa.Text(), nullable=False),
        sa.Column("holder", ID, nullable=False),
        sa.Column("lease_until", INSTANT, nullable=False),
        sa.Column("connected", sa.Boolean(), nullable=False, server_default=sa.text("false")),
        sa.Column("error", sa.Text()),
        sa.Column("cursor", sa.Text()),
    )
