"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.String().with_variant(sa.String(collation="C"), "postgresql")
SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INSTANT = sa.DateTime(timezone=True).with_variant(sa.Text(), "sqlite")


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "approvals",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("task_id", ID, nullable=False),
        sa.Column("task_name", sa.Text(), nullable=False),
        sa.Column("run_id", ID),
        sa.Column("step", sa.Integer()),
        sa.Column("position", sa.Integer()),
        sa.Column("workdir", sa.Text()),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("expires_at", INSTANT, nullable=False),
        sa.Column("alarm_at", INSTANT),
        sa.Column("reminded", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("decided_at", INSTANT),
        sa.Column("decided_by", sa.Text()),
        sa.Column("denial", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("command", sa.Text(), nullable=False),
        sa.CheckConstraint(
            "(status = 'pending') = (alarm_at IS NOT NULL)", name="approvals_alarm_while_pending"
        ),
        sa.CheckConstraint(
            "status IN ('pending', 'approved', 'denied', 'expired', 'cancelled')", name="approvals_status"
        ),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("approvals_alarm", "approvals", ["alarm_at"], **_where("alarm_at IS NOT NULL"))
    op.create_index(
        "approvals_id", "approvals", ["id"], unique=True, sqlite_where=None, postgresql_where=None
    )
    op.create_index("approvals_pending", "approvals", ["seq"], **_where("alarm_at IS NOT NULL"))
    op.create_index("approvals_pending_of_task", "approvals", ["task_id"], **_where("alarm_at IS NOT NULL"))
    op.create_index(
        "approvals_place",
        "approvals",
        ["run_id", "step", "position"],
        unique=True,
        sqlite_where=None,
        postgresql_where=None,
    )
    op.create_table(
        "audit_events",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("at", INSTANT, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("door", sa.Text(), nullable=False),
        sa.Column("task_id", ID, nullable=False),
        sa.Column("task_name", sa.Text(), nullable=False),
        sa.Column("run_id", ID),
        sa.Column("detail", sa.Text()),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("events_at", "audit_events", ["at"], sqlite_where=None, postgresql_where=None)
    op.create_index(
        "events_of_task", "audit_events", ["task_id", "seq"], sqlite_where=None, postgresql_where=None
    )
    op.create_table(
        "days",
        sa.Column("scope", ID, nullable=False),
        sa.Column("day", ID, nullable=False),
        sa.Column("succeeded", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("failed", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("cancelled", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("skipped", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("tokens", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("cost", sa.Float(), server_default=sa.text("0"), nullable=False),
        sa.Column("unpriced", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("budget_noticed", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.PrimaryKeyConstraint("scope", "day"),
    )
    op.create_index("days_day", "days", ["day"], sqlite_where=None, postgresql_where=None)
    op.create_table(
        "deliveries",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("run_id", ID),
        sa.Column("approval_id", ID),
        sa.Column("attempts", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("not_before", INSTANT),
        sa.Column("sent_at", INSTANT),
        sa.Column("error", sa.Text()),
        sa.Column("level", sa.Text(), nullable=False),
        sa.Column("path", sa.Text()),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index(
        "deliveries_created", "deliveries", ["created_at"], sqlite_where=None, postgresql_where=None
    )
    op.create_index("deliveries_due", "deliveries", ["not_before"], **_where("not_before IS NOT NULL"))
    op.create_index(
        "deliveries_id", "deliveries", ["id"], unique=True, sqlite_where=None, postgresql_where=None
    )
    op.create_index("deliveries_of_run", "deliveries", ["run_id"], **_where("run_id IS NOT NULL"))
    op.create_table(
        "finished_oneshots",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("schedule", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "grants",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("task_id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("uses", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("created_by", sa.Text(), nullable=False),
        sa.Column("expires_at", INSTANT),
        sa.Column("command", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("grants_id", "grants", ["id"], unique=True, sqlite_where=None, postgresql_where=None)
    op.create_index("grants_of_task", "grants", ["task_id"], sqlite_where=None, postgresql_where=None)
    op.create_table(
        "idempotency_keys",
        sa.Column("key", ID, nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_index(
        "idempotency_keys_created",
        "idempotency_keys",
        ["created_at"],
        sqlite_where=None,
        postgresql_where=None,
    )
    op.create_table(
        "processes",
        sa.Column("id", ID, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("seen_at", INSTANT, nullable=False),
        sa.Column("silent_at", INSTANT, nullable=False),
        sa.Column("queues", sa.Text(), nullable=False),
        sa.Column("config_path", sa.Text()),
        sa.Column("config_digest", sa.Text()),
        sa.Column("warning", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "runs",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("task_id", ID, nullable=False),
        sa.Column("task_name", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text()),
        sa.Column("parent_id", ID),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("manual", sa.Boolean(), nullable=False),
        sa.Column("late", sa.Boolean(), nullable=False),
        sa.Column("quiet", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.Column("trusted", sa.Boolean(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("due_at", INSTANT, nullable=False),
        sa.Column("missed_from", INSTANT),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("started_at", INSTANT),
        sa.Column("finished_at", INSTANT),
        sa.Column("ready_at", INSTANT),
        sa.Column("published_at", INSTANT),
        sa.Column("attempt", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("crashes", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("retries", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("worker", sa.Text()),
        sa.Column("claimed_at", INSTANT),
        sa.Column("renewed_at", INSTANT),
        sa.Column("lease_until", INSTANT),
        sa.Column("worked_secs", sa.Float(), server_default=sa.text("0"), nullable=False),
        sa.Column("tokens", sa.BigInteger(), server_default=sa.text("0"), nullable=False),
        sa.Column("cost", sa.Float(), server_default=sa.text("0")),
        sa.Column("model", sa.Text()),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("output", sa.Text()),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.CheckConstraint(
            "(status = 'running') = (lease_until IS NOT NULL)", name="runs_leased_while_running"
        ),
        sa.CheckConstraint(
            "(status IN ('queued', 'running', 'waiting')) = (finished_at IS NULL)", name="runs_finished"
        ),
        sa.CheckConstraint(
            "status IN ('queued', 'running', 'waiting', 'succeeded', 'failed', 'cancelled', 'skipped')",
            name="runs_status",
        ),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("runs_by_outcome", "runs", ["status", "seq"], **_where("finished_at IS NOT NULL"))
    op.create_index("runs_finished_at", "runs", ["finished_at"], **_where("finished_at IS NOT NULL"))
    op.create_index("runs_id", "runs", ["id"], unique=True, sqlite_where=None, postgresql_where=None)
    op.create_index("runs_lease", "runs", ["lease_until"], **_where("lease_until IS NOT NULL"))
    op.create_index("runs_of_task", "runs", ["task_id", "seq"], sqlite_where=None, postgresql_where=None)
    op.create_index("runs_owner", "runs", ["owner", "seq"], **_where("owner IS NOT NULL"))
    op.create_index("runs_published", "runs", ["queue", "published_at"], **_where("published_at IS NOT NULL"))
    op.create_index("runs_ready", "runs", ["ready_at"], **_where("ready_at IS NOT NULL"))
    op.create_index(
        "runs_results", "runs", ["seq"], **_where("status IN ('succeeded', 'failed') AND NOT quiet")
    )
    op.create_index("runs_slot", "runs", ["task_id", "due_at"], unique=True, **_where("NOT manual"))
    op.create_index("runs_unfinished", "runs", ["task_id"], **_where("finished_at IS NULL"))
    op.create_table(
        "scheduled_tasks",
        sa.Column("seq", SERIAL, nullable=False),
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("schedule", sa.Text(), nullable=False),
        sa.Column("rule", sa.Text(), nullable=False),
        sa.Column("cron", sa.Text()),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("oneshot", sa.Boolean(), nullable=False),
        sa.Column("trusted", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("owner", sa.Text()),
        sa.Column("parent_id", ID),
        sa.Column("config_path", sa.Text()),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("anchored_at", INSTANT, nullable=False),
        sa.Column("next_run_at", INSTANT),
        sa.Column("paused_at", INSTANT),
        sa.Column("paused_run_at", INSTANT),
        sa.Column("last_run_at", INSTANT),
        sa.Column("last_success_at", INSTANT),
        sa.Column("last_success_run_id", ID),
        sa.Column("failures", sa.Integer(), server_default=sa.text("0"), nullable=False),
        sa.Column("alerted_at", INSTANT),
        sa.Column("overdue_at", INSTANT),
        sa.Column("last_result_at", INSTANT),
        sa.Column("options", sa.Text(), nullable=False),
        sa.Column("last_result", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.Column("prompt", sa.Text(), nullable=False),
        sa.CheckConstraint("status = 'active' OR next_run_at IS NULL", name="tasks_paused_not_due"),
        sa.CheckConstraint("status IN ('active', 'paused')", name="tasks_status"),
        sa.PrimaryKeyConstraint("seq"),
    )
    op.create_index("tasks_by_agents", "scheduled_tasks", ["digest"], **_where("source = 'agent'"))
    op.create_index(
        "tasks_config_name", "scheduled_tasks", ["name"], unique=True, **_where("config_path IS NOT NULL")
    )
    op.create_index("tasks_due", "scheduled_tasks", ["next_run_at"], **_where("next_run_at IS NOT NULL"))
    op.create_index(
        "tasks_id", "scheduled_tasks", ["id"], unique=True, sqlite_where=None, postgresql_where=None
    )
    op.create_index("tasks_name", "scheduled_tasks", ["name"], sqlite_where=None, postgresql_where=None)
    op.create_index("tasks_overdue", "scheduled_tasks", ["overdue_at"], **_where("overdue_at IS NOT NULL"))
    op.create_index("tasks_owner", "scheduled_tasks", ["owner", "seq"], **_where("owner IS NOT NULL"))
    op.create_index("tasks_parent", "scheduled_tasks", ["parent_id"], **_where("parent_id IS NOT NULL"))
    op.create_table(
        "steps",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("number", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("position", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("permit", sa.Text()),
        sa.Column("exit_code", sa.Integer()),
        sa.Column("started_at", INSTANT, nullable=False),
        sa.Column("finished_at", INSTANT),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("output", sa.Text()),
        sa.Column("reply", sa.Text()),
        sa.PrimaryKeyConstraint("run_id", "number", "position"),
    )
