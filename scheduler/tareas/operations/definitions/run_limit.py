"""`max_runs`: a slot is counted when it fires, and given back if its run is then skipped."""

from dataclasses import replace

from tareas.operations.definitions.timing import first_run, schedule_of
from tareas.store.engine.database import Transaction
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask


def give_back(tx: Transaction, task: StoredTask, slots: int) -> None:
    """The caller holds the task's lock."""
    if not (slots and task.counted_runs):
        return
    task = replace(task, counted_runs=max(0, task.counted_runs - slots))
    tasks.change(tx, task.id, counted_runs=task.counted_runs)
    if task.ended and (schedule := schedule_of(task)):
        run_at = first_run(schedule, task.id, task.options.jitter, max(tx.now, task.counted_slot or tx.now))
        tasks.change(tx, task.id, **{"paused_run_at" if task.status == "paused" else "next_run_at": run_at})
        tx.wake_beat()
