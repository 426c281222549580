"""Requests, and what people have allowed in advance."""

from sqlalchemy import (
    Boolean,
    CheckConstraint,
    Column,
    Integer,
    Table,
    Text,
)

from tareas.records import ApprovalStatus
from tareas.store.schema.columns import Id, Instant, Prose, Serial, Texts
from tareas.store.schema.parts import index, metadata, one_status_of, required, sparse

approvals = Table(
    "approvals",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Id),
    required("kind", Text),
    required("status", Text),
    required("task_id", Id),
    required("task_name", Prose),
    Column("run_id", Id),
    Column("step", Integer),
    Column("position", Integer),
    Column("workdir", Prose),
    required("created_at", Instant),
    required("expires_at", Instant),
    # When beat next has to act, to remind or to expire. Null once decided.
    Column("alarm_at", Instant),
    required("reminded", Boolean, "false"),
    Column("decided_at", Instant),
    Column("decided_by", Prose),
    Column("denial", Prose),
    Column("reason", Prose),
    required("command", Prose),
    Column("why", Prose),
    Column("origin", Prose),
    required("once_only", Boolean, "false"),
    required("outside_sandbox", Boolean, "false"),
    Column("host", Text),
    Column("last_command", Prose),
    Column("last_exit_code", Integer),
    Column("last_output", Prose),
    Column("suggested_rules", Texts),
    required("past_requests", Integer, "0"),
    required("past_covered", Integer, "0"),
    Column("granted_rules", Texts),
    required("rest_of_run", Boolean, "false"),
    # For a request without a run: the fields that approving sets, as JSON. Null means trust alone.
    Column("proposal", Text),
    Column("choices", Texts),
    Column("answer", Prose),
    required("always", Boolean, "false"),
    Column("variables", Texts),
    Column("read_only_paths", Texts),
    required("read_only", Boolean, "false"),
    # Names its row in `run_diffs`.
    Column("digest", Text),
    Column("agent_words", Prose),
    required("before_edit", Boolean, "false"),
    Column("why_withdrawn", Prose),
    Column("denied_until", Instant),
    one_status_of("approvals", ApprovalStatus),
    CheckConstraint("(status = 'pending') = (alarm_at IS NOT NULL)", name="approvals_alarm_while_pending"),
    index("approvals_id", "id", unique=True),
    index("approvals_place", "run_id", "step", "position", unique=True),
    index("approvals_pending", "seq", where="alarm_at IS NOT NULL"),
    index("approvals_pending_of_task", "task_id", where="alarm_at IS NOT NULL"),
    sparse("approvals_alarm", "alarm_at"),
    index("approvals_of_task", "task_id", "seq"),
    index("approvals_denied_until", "task_id", "denied_until", where="denied_until IS NOT NULL"),
)


grants = Table(
    "grants",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Id),
    required("task_id", Id),
    required("kind", Text),
    required("scope", Text),
    required("uses", Integer, "0"),
    required("created_at", Instant),
    required("created_by", Prose),
    Column("expires_at", Instant),
    required("command", Prose),
    index("grants_id", "id", unique=True),
    index("grants_of_task", "task_id"),
)
