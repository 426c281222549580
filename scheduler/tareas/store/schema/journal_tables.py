"""What a run has done."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from tareas.records import SecretRequest
from tareas.store.schema.columns import Id, Instant, Prose, Records, Serial, Texts
from tareas.store.schema.parts import index, metadata, required

steps = Table(
    "steps",
    metadata,
    Column("run_id", Id, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("position", Integer, primary_key=True, autoincrement=False),
    required("kind", Text),
    required("status", Text),
    required("attempt", Integer),
    Column("permit", Text),
    Column("exit_code", Integer),
    required("started_at", Instant),
    Column("finished_at", Instant),
    required("text", Prose),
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
    required("outside_sandbox", Boolean, "false"),
    required("read_only", Boolean, "false"),
    Column("hosts_reached", Texts),
    Column("hosts_refused", Texts),
    Column("secret_requests", Records(SecretRequest)),
    Column("limit_passed", Text),
    Column("error", Text),
    # The images in a tool's result, as the model is sent them.
    Column("images", Text),
)

files = Table(
    "run_files",
    metadata,
    Column("run_id", Id, primary_key=True),
    Column("name", Id, primary_key=True),
    required("size", BigInteger),
    required("content", LargeBinary),
)

diffs = Table(
    "run_diffs",
    metadata,
    Column("seq", Serial, primary_key=True),
    required("run_id", Id),
    required("digest", Text),
    # A `Diff` as compressed JSON.
    required("content", LargeBinary),
    index("run_diffs_of_run", "run_id", "digest", unique=True),
)
