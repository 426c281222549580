"""What prechecks printed, for `only_if_changed` and for later runs."""

from sqlalchemy import Boolean, Column, LargeBinary, Table, Text

from tareas.store.schema.columns import Id, Instant, Prose
from tareas.store.schema.parts import index, metadata, required

# A row lasts while its run is unfinished, and then only if it is its task's baseline.
snapshots = Table(
    "snapshots",
    metadata,
    Column("run_id", Id, primary_key=True),
    required("task_id", Id),
    required("baseline", Boolean),
    required("taken_at", Instant),
    # Of every byte, also of those that `content` has no room for.
    required("digest", Text),
    required("verdict", Text),
    required("changes", Prose),
    # Masked, and compressed with zlib.
    required("content", LargeBinary),
    index("snapshots_of_task", "task_id", "baseline"),
)

# Such a row outlasts its run, and only points to the output in that run's journal. Its `digest` is the id of
# the run that was last given the output, and its `changes` the denied command that the output waits for.
IS_KEPT = snapshots.c.verdict == "kept"
