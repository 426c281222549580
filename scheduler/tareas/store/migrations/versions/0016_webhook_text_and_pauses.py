"""Which runs were given a webhook's text, the memory of such runs, and whose a pause is."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

INSTANT = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    for table, name in (
        ("runs", "from_webhook"),
        ("scheduled_tasks", "webhook_trust_input"),
        ("scheduled_tasks", "paused_by_agent"),
        ("scheduled_tasks", "pause_guarded"),
    ):
        op.add_column(table, sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.text("false")))
    op.add_column("scheduled_tasks", sa.Column("webhook_note", sa.Text()))
    op.add_column("scheduled_tasks", sa.Column("webhook_result", sa.Text()))
    op.add_column("scheduled_tasks", sa.Column("webhook_result_at", INSTANT))
    _mark_runs()
    op.execute(
        "UPDATE scheduled_tasks SET webhook_note = note, webhook_result = last_result, "
        "webhook_result_at = last_result_at, note = NULL, last_result = NULL, last_result_at = NULL "
        "WHERE webhook_secret IS NOT NULL OR id IN (SELECT task_id FROM runs WHERE from_webhook)"
    )


def _mark_runs() -> None:
    """Deliveries, and what followed, repeated or answered one. A run is newer than the one behind it."""
    connection, marked = op.get_bind(), set()
    query = "SELECT id, cause, cause_run_id, reply_to FROM runs WHERE cause <> 'schedule' ORDER BY seq"
    for run in connection.execute(sa.text(query)):
        if run.cause == "webhook" or run.cause_run_id in marked or run.reply_to in marked:
            marked.add(run.id)
    if marked:
        mark = sa.text("UPDATE runs SET from_webhook = true WHERE id = :id")
        connection.execute(mark, [{"id": run_id} for run_id in marked])
