"""Removed tasks, which can be brought back, and tasks that a reload of the config file holds."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")
INSTANT = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "removed_tasks",
        sa.Column("seq", SERIAL, primary_key=True),
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("folded_name", sa.Text()),
        sa.Column("owner", sa.Text()),
        sa.Column("parent_id", ID),
        sa.Column("last_success_run_id", ID),
        sa.Column("file", sa.Text()),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("removed_at", INSTANT, nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
    )
    op.create_index("removed_tasks_id", "removed_tasks", ["id"], unique=True)
    op.create_index("removed_tasks_name", "removed_tasks", ["name", "seq"])
    op.create_index("removed_tasks_age", "removed_tasks", ["removed_at"])
    _partial("removed_tasks_from_config", "removed_tasks", ["seq"], "file")
    _partial("removed_tasks_owner", "removed_tasks", ["owner", "seq"], "owner")

    op.add_column("scheduled_tasks", sa.Column("former_config_path", sa.Text()))
    op.add_column("scheduled_tasks", sa.Column("reload_hold", sa.Text()))
    op.add_column(
        "scheduled_tasks",
        sa.Column("paused_by_reload", sa.Boolean(), nullable=False, server_default=sa.text("false")),
    )
    _partial("tasks_former_config", "scheduled_tasks", ["former_config_path"], "former_config_path")
    _partial("tasks_reload_hold", "scheduled_tasks", ["seq"], "reload_hold")


def _partial(name: str, table: str, columns: list[str], present: str) -> None:
    condition = sa.text(f"{present} IS NOT NULL")
    op.create_index(name, table, columns, sqlite_where=condition, postgresql_where=condition)
