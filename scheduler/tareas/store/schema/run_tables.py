from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Float,
    Integer,
    Table,
    Text,
    text,
)

from tareas.records import RunStatus
from tareas.store.schema.columns import Id, Instant, Prose, Serial
from tareas.store.schema.parts import index, metadata, one_status_of, required, sparse

IS_RESULT = "status IN ('succeeded', 'failed') AND NOT quiet"


runs = Table(
    "runs",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Id),
    required("task_id", Id),
    required("task_name", Prose),
    Column("owner", Prose),
    Column("parent_id", Id),
    required("status", Text),
    required("manual", Boolean),
    required("late", Boolean),
    required("quiet", Boolean, "false"),
    required("trusted", Boolean),
    required("queue", Text),
    required("due_at", Instant),
    # The first of several missed slots that this one run stands for.
    Column("missed_from", Instant),
    required("created_at", Instant),
    Column("started_at", Instant),
    Column("finished_at", Instant),
    # A queued run is to be published at ready_at, or was at published_at, or else is held.
    Column("ready_at", Instant),
    Column("published_at", Instant),
    Column("held", Text),
    # What it waits for with others: a share of a worker's slots, or a model that is down.
    Column("line", Id, key="wait_queue"),
    # When it began to wait, if that was before its latest `published_at`.
    Column("waiting_since", Instant),
    # The model call that a running run has under way, and what is set aside for it.
    Column("calling", Text),
    Column("reserved_tokens", BigInteger),
    Column("reserved_cost", Float),
    required("attempt", Integer, "0"),
    required("crashes", Integer, "0"),
    required("retries", Integer, "0"),
    Column("worker", Prose),
    # The host of the worker that had it last.
    Column("host", Text),
    Column("claimed_at", Instant),
    Column("renewed_at", Instant),
    Column("lease_until", Instant),
    required("worked_secs", Float, "0"),
    required("tokens", BigInteger, "0"),
    Column("cost", Float, server_default=text("0")),
    Column("model", Text),
    required("timezone", Text),
    Column("options", Text, key="options_json", nullable=False),
    Column("reason", Prose),
    Column("output", Prose),
    # What a search finds a result by. A migration makes each database's text index of it, `run_words`.
    Column("words", Text),
    required("prompt", Text),
    required("cause", Text, "'schedule'"),
    Column("started_by", Prose),
    Column("cause_run_id", Id),
    required("has_input", Boolean, "false"),
    # False if its input came from someone who may not give trust.
    required("vouched", Boolean, "true"),
    required("lost_trust", Boolean, "false"),
    # Its input is untrusted text from a webhook, or the result of a run that had such text.
    required("from_webhook", Boolean, "false"),
    Column("event", Text),
    # Its slot came while another run waited for a person, so it only runs the precheck.
    required("recheck", Boolean, "false"),
    # The rest are set where a person's message started it.
    Column("reply_to", Id),
    Column("message", Prose),
    Column("sender", Prose),
    Column("sender_role", Text),
    # Where the message was written, as JSON.
    Column("chat", Text),
    # It is the scheduling agent's, whose task exists only for this run.
    required("scheduling", Boolean, "false"),
    one_status_of("runs", RunStatus),
    CheckConstraint("(status = 'running') = (lease_until IS NOT NULL)", name="runs_leased_while_running"),
    CheckConstraint(
        "(status IN ('queued', 'running', 'waiting')) = (finished_at IS NULL)",
        name="runs_finished",
    ),
    index("runs_id", "id", unique=True),
    index("runs_slot", "task_id", "due_at", where="NOT manual", unique=True),
    # Keep this index wider and older than runs_unfinished. Otherwise SQLite picks it to find unfinished runs,
    # and reads all of a task's runs.
    index("runs_of_task", "task_id", "seq", "status"),
    index("runs_unfinished", "task_id", "held", "seq", where="finished_at IS NULL"),
    index("runs_by_outcome", "status", "seq", where="finished_at IS NOT NULL"),
    index("runs_results", "finished_at", "seq", where=IS_RESULT),
    index("runs_results_of_task", "task_id", "finished_at", "seq", where=IS_RESULT),
    sparse("runs_replies", "reply_to"),
    sparse("runs_ready", "ready_at"),
    index("runs_published", "queue", "published_at", where="published_at IS NOT NULL"),
    index("runs_line", "wait_queue", "seq", where="line IS NOT NULL"),
    sparse("runs_waiting_since", "waiting_since"),
    sparse("runs_lease", "lease_until"),
    sparse("runs_finished_at", "finished_at"),
    sparse("runs_owner", "owner", "seq"),
)

NO_TRIAL = runs.c.cause != "trial"

# A separate table, because a row of `runs` is rewritten at every step and an input can be large.
inputs = Table(
    "run_inputs",
    metadata,
    Column("run_id", Id, primary_key=True),
    required("text", Prose),
)
