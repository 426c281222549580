from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Index,
    Integer,
    Table,
    Text,
)

from tareas.records import TaskStatus
from tareas.store.schema.columns import Id, Instant, Prose, Serial
from tareas.store.schema.parts import index, metadata, one_status_of, required, sparse

# Queries repeat these to the letter, or the database would not use their partial indexes.
PAUSED = "status = 'paused'"
FAILING = "failures > 0"
WITH_COMMANDS = "replace(prompt, '$ ', '') <> prompt"
# PostgreSQL cannot index long text.
SHORT_OPTIONS = "options <> '{}' AND length(options) <= 600"
LONG_OPTIONS = "length(options) > 600"

tasks = Table(
    "scheduled_tasks",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Id),
    required("name", Prose),
    required("schedule", Text),
    required("rule", Text),
    Column("cron", Text),
    required("timezone", Text),
    required("oneshot", Boolean),
    required("trusted", Boolean),
    required("status", Text),
    required("source", Text),
    required("digest", Text),
    Column("owner", Prose),
    Column("parent_id", Id),
    Column("config_path", Prose),
    required("created_at", Instant),
    # The "now" that the schedule was read against.
    required("anchored_at", Instant),
    # Null while paused, and once a one-shot has fired.
    Column("next_run_at", Instant),
    Column("paused_at", Instant),
    Column("paused_run_at", Instant),
    required("paused_by_agent", Boolean, "false"),
    # An agent needs approval to end this pause, even if the task no longer has trust, rules or grants.
    required("pause_guarded", Boolean, "false"),
    Column("last_run_at", Instant),
    Column("last_success_at", Instant),
    Column("last_success_run_id", Id),
    required("failures", Integer, "0"),
    # The runs that count towards max_runs, and the latest slot that made one.
    required("counted_runs", BigInteger, "0"),
    Column("counted_slot", Instant),
    Column("alerted_at", Instant),
    required("failed_past_precheck", Boolean, "false"),
    Column("overdue_at", Instant),
    Column("last_result_at", Instant),
    Column("options", Text, key="options_json", nullable=False),
    Column("last_result", Prose),
    Column("note", Prose),
    required("prompt", Text),
    # For a task made in a chat: that chat, as JSON, where its messages then go.
    Column("chat", Text),
    # The name as a search compares it, unless it is ASCII.
    Column("folded_name", Prose),
    # The name and id of the task that it follows. They stay when that task is removed.
    Column("after_name", Prose, key="after"),
    required("after_on", Text, "'success'"),
    Column("after_id", Id),
    required("after_in_config", Boolean, "false"),
    # An agent made the link, so its runs keep to min_interval.
    required("after_by_agent", Boolean, "false"),
    Column("after_alerted_at", Instant),
    required("edited_by_agent", Boolean, "false"),
    Column("webhook_secret", Text),
    Column("webhook_rested_at", Instant),
    required("webhook_trust_input", Boolean, "false"),
    # The only events that start a run, with commas between them. Null is every event.
    Column("webhook_events", Text),
    # The memory of the runs that were given a webhook's text, which no other run reads.
    Column("webhook_note", Prose),
    Column("webhook_result", Prose),
    Column("webhook_result_at", Instant),
    # Which job of a file it was imported from.
    Column("import_key", Text),
    # For a config task that a person has undeleted: the file that can take it back.
    Column("former_config_path", Prose),
    # Why a config reload did not apply its change, and whether the task is paused for that reason alone.
    Column("reload_hold", Prose),
    required("paused_by_reload", Boolean, "false"),
    # The host on which its default folder holds files.
    Column("host", Text),
    one_status_of("tasks", TaskStatus),
    CheckConstraint("status = 'active' OR next_run_at IS NULL", name="tasks_paused_not_due"),
    index("tasks_id", "id", unique=True),
    # It holds all that counting and searching read. On SQLite, every index holds `seq`.
    Index("tasks_name", "name", "folded_name", "source", postgresql_include=["seq", "next_run_at"]),
    index("tasks_paused", "seq", where=PAUSED),
    index("tasks_failing", "seq", where=FAILING),
    index("tasks_with_commands", "seq", where=WITH_COMMANDS),
    index("tasks_short_options", "options_json", where=SHORT_OPTIONS),
    index("tasks_long_options", "seq", where=LONG_OPTIONS),
    sparse("tasks_alerted", "alerted_at"),
    index("tasks_config_name", "name", where="config_path IS NOT NULL", unique=True),
    index("tasks_by_agents", "digest", where="source = 'agent'"),
    sparse("tasks_after", "after_id"),
    index("tasks_after_name", "after", where="after_name IS NOT NULL"),
    index("tasks_import_key", "import_key", where="import_key IS NOT NULL", unique=True),
    sparse("tasks_due", "next_run_at"),
    sparse("tasks_overdue", "overdue_at"),
    sparse("tasks_owner", "owner", "seq"),
    sparse("tasks_parent", "parent_id"),
    sparse("tasks_former_config", "former_config_path"),
    sparse("tasks_webhook_secret", "webhook_secret"),
    index("tasks_reload_hold", "seq", where="reload_hold IS NOT NULL"),
)


removed_tasks = Table(
    "removed_tasks",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("id", Id),
    required("name", Prose),
    Column("folded_name", Prose),
    Column("owner", Prose),
    Column("parent_id", Id),
    Column("last_success_run_id", Id),
    # The config file that it came from.
    Column("file", Prose),
    # It is a one-shot whose run had ended.
    required("finished", Boolean),
    required("removed_at", Instant),
    # Its row and its grants, as JSON.
    required("content", Text),
    index("removed_tasks_id", "id", unique=True),
    index("removed_tasks_name", "name", "seq"),
    index("removed_tasks_age", "removed_at"),
    index("removed_tasks_from_config", "seq", where="file IS NOT NULL"),
    sparse("removed_tasks_owner", "owner", "seq"),
)


finished_oneshots = Table(
    "finished_oneshots",
    metadata,
    Column("name", Text, primary_key=True),
    required("schedule", Text),
)
