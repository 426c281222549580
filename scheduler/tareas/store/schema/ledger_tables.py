"""Daily totals and the audit trail."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Table,
    Text,
)

from tareas.records import FieldChange
from tareas.store.schema.columns import Id, Instant, Prose, Records, Serial
from tareas.store.schema.parts import index, metadata, required

# Past a task's default budget.
COSTLY = "tokens >= 2000000 OR cost >= 5"
# The installation's own rows begin with "*", which sorts before every id.
OF_A_TASK = "scope > '+'"

daily_totals = Table(
    "days",
    metadata,
    # A task's id, or one of the keys that the installation's total is spread over.
    Column("scope", Id, primary_key=True),
    Column("day", Id, primary_key=True),
    *(required(name, BigInteger, "0") for name in ("succeeded", "failed", "cancelled", "skipped")),
    required("tokens", BigInteger, "0"),
    required("cost", Float, "0"),
    required("unpriced", BigInteger, "0"),
    required("budget_noticed", Boolean, "false"),
    index("days_day", "day"),
    # Partial, also so that SQLite does not take it for looking up one task's day.
    index("days_ranked", "day", "cost", "tokens", "scope", where=OF_A_TASK),
    index("days_costly", "day", where=COSTLY),
)


events = Table(
    "audit_events",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("at", Instant),
    required("action", Text),
    required("actor", Prose),
    required("door", Text),
    required("task_id", Id),
    required("task_name", Prose),
    Column("run_id", Id),
    Column("detail", Prose),
    # For an edit of a task: the names of the fields that changed, as a JSON list.
    Column("edited_fields", Text),
    Column("changes", Records(FieldChange)),
    index("events_of_task", "task_id", "seq"),
    index("events_at", "at"),
    index("events_of_runs", "at", where="run_id IS NOT NULL"),
)
