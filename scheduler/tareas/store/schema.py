"""The tables. A change here needs a migration; a test compares the two."""

from typing import Any, get_args

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Float,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    text,
)

from tareas.records import ApprovalStatus, RunStatus, TaskStatus
from tareas.store.columns import Id, Instant, Prose, Serial, Texts

metadata = MetaData()
IS_RESULT = "status IN ('succeeded', 'failed') AND NOT quiet"


def _required(name: str, kind: Any, default: str | None = None) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default=text(default) if default else None)


def _index(name: str, *columns: str, where: str | None = None, unique: bool = False) -> Index:
    condition = text(where) if where else None
    return Index(name, *columns, unique=unique, sqlite_where=condition, postgresql_where=condition)


def _sparse(name: str, *columns: str) -> Index:
    """An index of only the rows that have a value in its first column."""
    return _index(name, *columns, where=f"{columns[0]} IS NOT NULL")


def _status(table: str, values: Any) -> CheckConstraint:
    return CheckConstraint(f"status IN {get_args(values)}", name=f"{table}_status")


tasks = Table(
    "scheduled_tasks",
    metadata,
    Column("seq", Serial, primary_key=True),
    _required("id", Id),
    _required("name", Prose),
    _required("schedule", Text),
    _required("rule", Text),
    Column("cron", Text),
    _required("timezone", Text),
    _required("oneshot", Boolean),
    _required("trusted", Boolean),
    _required("status", Text),
    _required("source", Text),
    _required("digest", Text),
    Column("owner", Prose),
    Column("parent_id", Id),
    Column("config_path", Prose),
    _required("created_at", Instant),
    # The "now" that the schedule was read against.
    _required("anchored_at", Instant),
    # Null while paused, and once a one-shot has fired.
    Column("next_run_at", Instant),
    Column("paused_at", Instant),
    Column("paused_run_at", Instant),
    Column("last_run_at", Instant),
    Column("last_success_at", Instant),
    Column("last_success_run_id", Id),
    _required("failures", Integer, "0"),
    Column("alerted_at", Instant),
    Column("overdue_at", Instant),
    Column("last_result_at", Instant),
    Column("options", Text, key="options_json", nullable=False),
    Column("last_result", Prose),
    Column("note", Prose),
    _required("prompt", Text),
    # For a task made in a chat: that chat, as JSON, where its messages then go.
    Column("chat", Text),
    _status("tasks", TaskStatus),
    CheckConstraint("status = 'active' OR next_run_at IS NULL", name="tasks_paused_not_due"),
    _index("tasks_id", "id", unique=True),
    _index("tasks_name", "name"),
    _index("tasks_config_name", "name", where="config_path IS NOT NULL", unique=True),
    _index("tasks_by_agents", "digest", where="source = 'agent'"),
    _sparse("tasks_due", "next_run_at"),
    _sparse("tasks_overdue", "overdue_at"),
    _sparse("tasks_owner", "owner", "seq"),
    _sparse("tasks_parent", "parent_id"),
)

finished_oneshots = Table(
    "finished_oneshots",
    metadata,
    Column("name", Text, primary_key=True),
    _required("schedule", Text),
)

runs = Table(
    "runs",
    metadata,
    Column("seq", Serial, primary_key=True),
    _required("id", Id),
    _required("task_id", Id),
    _required("task_name", Prose),
    Column("owner", Prose),
    Column("parent_id", Id),
    _required("status", Text),
    _required("manual", Boolean),
    _required("late", Boolean),
    _required("quiet", Boolean, "false"),
    _required("trusted", Boolean),
    _required("queue", Text),
    _required("due_at", Instant),
    # The first of several missed slots that this one run stands for.
    Column("missed_from", Instant),
    _required("created_at", Instant),
    Column("started_at", Instant),
    Column("finished_at", Instant),
    # A queued run is to be published at ready_at, or was at published_at. With neither it is held
    # behind another run of its task.
    Column("ready_at", Instant),
    Column("published_at", Instant),
    _required("attempt", Integer, "0"),
    _required("crashes", Integer, "0"),
    _required("retries", Integer, "0"),
    Column("worker", Prose),
    Column("claimed_at", Instant),
    Column("renewed_at", Instant),
    Column("lease_until", Instant),
    _required("worked_secs", Float, "0"),
    _required("tokens", BigInteger, "0"),
    Column("cost", Float, server_default=text("0")),
    Column("model", Text),
    _required("timezone", Text),
    Column("options", Text, key="options_json", nullable=False),
    Column("reason", Prose),
    Column("output", Prose),
    _required("prompt", Text),
    # The rest are set where a person's message started it.
    Column("reply_to", Id),
    Column("message", Prose),
    Column("sender", Prose),
    Column("sender_role", Text),
    # Where the message was written, as JSON.
    Column("chat", Text),
    # It is the scheduling agent's, whose task exists only for this run.
    _required("scheduling", Boolean, "false"),
    _status("runs", RunStatus),
    CheckConstraint("(status = 'running') = (lease_until IS NOT NULL)", name="runs_leased_while_running"),
    CheckConstraint(
        "(status IN ('queued', 'running', 'waiting')) = (finished_at IS NULL)",
        name="runs_finished",
    ),
    _index("runs_id", "id", unique=True),
    _index("runs_slot", "task_id", "due_at", where="NOT manual", unique=True),
    _index("runs_of_task", "task_id", "seq"),
    _index("runs_unfinished", "task_id", where="finished_at IS NULL"),
    _index("runs_by_outcome", "status", "seq", where="finished_at IS NOT NULL"),
    _index("runs_results", "seq", where=IS_RESULT),
    _sparse("runs_ready", "ready_at"),
    _index("runs_published", "queue", "published_at", where="published_at IS NOT NULL"),
    _sparse("runs_lease", "lease_until"),
    _sparse("runs_finished_at", "finished_at"),
    _sparse("runs_owner", "owner", "seq"),
)

steps = Table(
    "steps",
    metadata,
    Column("run_id", Id, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("position", Integer, primary_key=True, autoincrement=False),
    _required("kind", Text),
    _required("status", Text),
    _required("attempt", Integer),
    Column("permit", Text),
    Column("exit_code", Integer),
    _required("started_at", Instant),
    Column("finished_at", Instant),
    _required("text", Prose),
    Column("reason", Prose),
    Column("output", Prose),
    # A model's reply in the form needed to go on with the conversation.
    Column("reply", Text),
    Column("model", Text),
    Column("tokens", BigInteger),
    Column("cost", Float),
    # Set only where `output` is cut.
    Column("whole_output", Prose),
    Column("left_running", Boolean),
    Column("rules", Texts),
    _required("outside_sandbox", Boolean, "false"),
    Column("hosts_reached", Texts),
    Column("hosts_refused", Texts),
    Column("limit_passed", Text),
)

approvals = Table(
    "approvals",
    metadata,
    Column("seq", Serial, primary_key=True),
    _required("id", Id),
    _required("kind", Text),
    _required("status", Text),
    _required("task_id", Id),
    _required("task_name", Prose),
    Column("run_id", Id),
    Column("step", Integer),
    Column("position", Integer),
    Column("workdir", Prose),
    _required("created_at", Instant),
    _required("expires_at", Instant),
    # When beat next has to act, to remind or to expire. Null once decided.
    Column("alarm_at", Instant),
    _required("reminded", Boolean, "false"),
    Column("decided_at", Instant),
    Column("decided_by", Prose),
    Column("denial", Prose),
    Column("reason", Prose),
    _required("command", Prose),
    Column("why", Prose),
    _required("once_only", Boolean, "false"),
    _required("outside_sandbox", Boolean, "false"),
    Column("host", Text),
    Column("last_command", Prose),
    Column("last_exit_code", Integer),
    Column("last_output", Prose),
    Column("suggested_rules", Texts),
    _required("past_requests", Integer, "0"),
    _required("past_covered", Integer, "0"),
    Column("granted_rules", Texts),
    _required("rest_of_run", Boolean, "false"),
    # For a request without a run: the fields that approving sets, as JSON. Null means trust alone.
    Column("proposal", Text),
    Column("choices", Texts),
    Column("answer", Prose),
    _status("approvals", ApprovalStatus),
    CheckConstraint("(status = 'pending') = (alarm_at IS NOT NULL)", name="approvals_alarm_while_pending"),
    _index("approvals_id", "id", unique=True),
    _index("approvals_place", "run_id", "step", "position", unique=True),
    _index("approvals_pending", "seq", where="alarm_at IS NOT NULL"),
    _index("approvals_pending_of_task", "task_id", where="alarm_at IS NOT NULL"),
    _sparse("approvals_alarm", "alarm_at"),
    _index("approvals_of_task", "task_id", "seq"),
)

grants = Table(
    "grants",
    metadata,
    Column("seq", Serial, primary_key=True),
    _required("id", Id),
    _required("task_id", Id),
    _required("kind", Text),
    _required("scope", Text),
    _required("uses", Integer, "0"),
    _required("created_at", Instant),
    _required("created_by", Prose),
    Column("expires_at", Instant),
    _required("command", Prose),
    _index("grants_id", "id", unique=True),
    _index("grants_of_task", "task_id"),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("seq", Serial, primary_key=True),
    _required("id", Id),
    _required("channel", Text),
    _required("status", Text),
    Column("run_id", Id),
    # A request is not sent once it has been decided.
    Column("approval_id", Id),
    _required("attempts", Integer, "0"),
    _required("created_at", Instant),
    # Null once sent or given up. During an attempt it is the attempt's lease.
    Column("not_before", Instant),
    Column("sent_at", Instant),
    Column("error", Prose),
    _required("level", Text),
    Column("path", Text),
    _required("title", Prose),
    _required("body", Prose),
    # The rest are for two-way channels. `address` is where to send it, and the next three where it went.
    Column("address", Text),
    Column("chat", Text),
    Column("message_id", Text),
    Column("thread", Text),
    # Signs its buttons.
    Column("secret", Text),
    # A digest of what the message shows, to tell whether it needs an edit.
    Column("shown", Text),
    _sparse("deliveries_thread", "thread", "chat"),
    _sparse("deliveries_of_approval", "approval_id"),
    _index("deliveries_id", "id", unique=True),
    _index("deliveries_created", "created_at"),
    _sparse("deliveries_due", "not_before"),
    _sparse("deliveries_of_run", "run_id"),
)

daily_totals = Table(
    "days",
    metadata,
    # A task's id, or one of the keys that the installation's total is spread over.
    Column("scope", Id, primary_key=True),
    Column("day", Id, primary_key=True),
    *(_required(name, BigInteger, "0") for name in ("succeeded", "failed", "cancelled", "skipped")),
    _required("tokens", BigInteger, "0"),
    _required("cost", Float, "0"),
    _required("unpriced", BigInteger, "0"),
    _required("budget_noticed", Boolean, "false"),
    _index("days_day", "day"),
)

events = Table(
    "audit_events",
    metadata,
    Column("seq", Serial, primary_key=True),
    _required("at", Instant),
    _required("action", Text),
    _required("actor", Prose),
    _required("door", Text),
    _required("task_id", Id),
    _required("task_name", Prose),
    Column("run_id", Id),
    Column("detail", Prose),
    _index("events_of_task", "task_id", "seq"),
    _index("events_at", "at"),
)

requests = Table(
    "idempotency_keys",
    metadata,
    Column("key", Id, primary_key=True),
    _required("request", Text),
    _required("answer", Text),
    _required("created_at", Instant),
    _index("idempotency_keys_created", "created_at"),
)

processes = Table(
    "processes",
    metadata,
    Column("id", Id, primary_key=True),
    _required("role", Text),
    _required("name", Prose),
    _required("seen_at", Instant),
    # It counts as gone when it has not been seen again by then.
    _required("silent_at", Instant),
    _required("queues", Text),
    Column("config_path", Prose),
    Column("config_digest", Text),
    Column("warning", Prose),
    Column("model", Text),
)

people = Table(
    "people",
    metadata,
    Column("id", Id, primary_key=True),
    _required("name", Prose),
    _required("role", Text),
    _required("token_hash", Id),
    # Their own ids in those services.
    Column("telegram", Text),
    Column("slack", Text),
    _required("created_at", Instant),
    *(_index(f"people_{name}", name, unique=True) for name in ("name", "token_hash", "telegram", "slack")),
)

sessions = Table(
    "sessions",
    metadata,
    Column("hash", Id, primary_key=True),
    # Of the token that logged in. The session ends when that token does.
    _required("token_hash", Id),
    _required("expires_at", Instant),
)

listeners = Table(
    "listeners",
    metadata,
    # A digest of what it receives from, such as a bot's token.
    Column("receiver", Id, primary_key=True),
    _required("channels", Texts),
    _required("holder", Id),
    _required("lease_until", Instant),
    _required("connected", Boolean, "false"),
    Column("error", Prose),
    Column("cursor", Text),
)
