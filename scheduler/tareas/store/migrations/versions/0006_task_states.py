"""Finding tasks by their words and by their state."""

import sqlalchemy as sa
from alembic import op

from tareas.store.tasks.task_search import folded_name

revision = "0006"
down_revision = "0005"


def _partial(name: str, table: str, column: str, where: str) -> None:
    op.create_index(name, table, [column], sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def upgrade() -> None:
    op.add_column("scheduled_tasks", sa.Column("folded_name", sa.Text()))
    connection = op.get_bind()
    names = connection.execute(sa.text("SELECT seq, name FROM scheduled_tasks")).all()
    if rows := [{"seq": seq, "folded": folded} for seq, name in names if (folded := folded_name(str(name)))]:
        connection.execute(sa.text("UPDATE scheduled_tasks SET folded_name = :folded WHERE seq = :seq"), rows)
    op.drop_index("tasks_name", "scheduled_tasks")
    op.create_index(
        "tasks_name",
        "scheduled_tasks",
        ["name", "folded_name", "source"],
        postgresql_include=["seq", "next_run_at"],
    )
    _partial("tasks_paused", "scheduled_tasks", "seq", "status = 'paused'")
    _partial("tasks_failing", "scheduled_tasks", "seq", "failures > 0")
    _partial("tasks_alerted", "scheduled_tasks", "alerted_at", "alerted_at IS NOT NULL")
    _partial(
        "tasks_short_options", "scheduled_tasks", "options", "options <> '{}' AND length(options) <= 600"
    )
    _partial("tasks_long_options", "scheduled_tasks", "seq", "length(options) > 600")
    _partial("days_costly", "days", "day", "tokens >= 2000000 OR cost >= 5")
