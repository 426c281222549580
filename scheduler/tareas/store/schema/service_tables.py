"""What the running service keeps about itself."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Integer,
    Table,
    Text,
)

from tareas.store.schema.columns import Id, Instant, Prose, Texts
from tareas.store.schema.parts import index, metadata, required

requests = Table(
    "idempotency_keys",
    metadata,
    Column("key", Id, primary_key=True),
    required("request", Text),
    required("answer", Text),
    required("created_at", Instant),
    index("idempotency_keys_created", "created_at"),
)


processes = Table(
    "processes",
    metadata,
    Column("id", Id, primary_key=True),
    required("role", Text),
    required("name", Prose),
    required("seen_at", Instant),
    # It counts as gone when it has not been seen again by then.
    required("silent_at", Instant),
    required("queues", Text),
    Column("host", Text),
    Column("config_path", Prose),
    Column("config_digest", Text),
    Column("warning", Prose),
    Column("model", Text),
    Column("max_daily_tokens", BigInteger),
    Column("max_daily_cost", Float),
    Column("broker_trouble", Prose),
    Column("config_troubles", Texts),
    # JSON: the cause for each of a beat's jobs that keeps failing.
    Column("failing_jobs", Text),
    # Its code has been replaced on disk.
    required("outdated", Boolean, "false"),
)

# When a backup was loaded. What a chat replays from before then may already have been acted on.
restores = Table(
    "restores",
    metadata,
    Column("at", Instant, primary_key=True),
    # The config file has been synchronised since.
    required("synced", Boolean, "false"),
)

troubles = Table(
    "troubles",
    metadata,
    Column("key", Id, primary_key=True),
    required("title", Prose),
    required("since", Instant),
    Column("over_since", Instant),
    required("told", Boolean, "false"),
)

models = Table(
    "models",
    metadata,
    Column("name", Id, primary_key=True),
    # The largest call since sized_at.
    Column("tokens", BigInteger),
    Column("cost", Float),
    Column("secs", Float),
    Column("sized_at", Instant),
    # How many calls its provider was serving when it last turned one away.
    Column("served", Integer),
    Column("limited_at", Instant),
    # Runs that have failed on it since its last answer.
    required("failures", Integer, "0"),
    Column("failed_run_id", Id),
    Column("failing_since", Instant),
    Column("failed_at", Instant),
    Column("probe_at", Instant),
    Column("error", Prose),
)
