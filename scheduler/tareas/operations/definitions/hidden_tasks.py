"""Every run needs a task. A run without one, such as the retry of a deleted task, gets a hidden one-shot.

That task appears in no list, and is removed when the run ends.
"""

from typing import Any

from tareas.operations.definitions import definitions
from tareas.schedules import Calendar
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Options, define

# Options that a hidden task does not copy, so that it never starts a run of its own.
WHEN_TO_RUN = {*Calendar._fields, "after", "after_on"}


def add(tx: Transaction, values: dict[str, Any], **columns: str | None) -> StoredTask:
    definition = define(values | {"schedule": "manual", "oneshot": True})
    row = definitions.new_row(definition, definitions.read_schedule(definition, tx.now), tx.now) | columns
    tasks.add(tx, [row | {"source": tasks.HIDDEN, "next_run_at": None, "overdue_at": None}])
    task = tasks.lock(tx, str(row["id"]))
    assert task
    return task


def lock_task_of(tx: Transaction, run: StoredRun) -> StoredTask | None:
    """A task that is gone has no row to lock, and only one caller at a time may stand in for it."""
    tx.lock_all(Purpose.KEYED_REQUEST)
    return tasks.lock(tx, run.task_id)


def stand_in(tx: Transaction, run: StoredRun, options: Options, *, trusted: bool) -> StoredTask:
    """Replace the run's removed task with a hidden one.

    It takes the old id, and so the same working folder.
    """
    own = {"name": run.task_name, "prompt": run.prompt, "timezone": run.timezone, "trusted": trusted}
    chosen = options.model_dump(exclude=WHEN_TO_RUN, exclude_defaults=True)
    return add(tx, chosen | own, id=run.task_id, owner=run.owner)
