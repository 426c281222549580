"""A reload of the config file removes no task and takes no guard off. It holds the task until a sync."""

from tareas.operations.context import Context
from tareas.operations.definitions import pausing
from tareas.store.engine.database import Transaction
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask

WAY_OUT = "If you meant that, run `tareas sync`. If not, put the file right."


def hold(ctx: Context, tx: Transaction, task: StoredTask, cause: str) -> None:
    reason = f"{cause}, so it is paused. {WAY_OUT}"
    if task.status == "active":
        pausing.pause(ctx, tx, task, reason)
        tasks.change(tx, task.id, paused_by_reload=True)
    tasks.change(tx, task.id, reload_hold=reason)


def release(ctx: Context, tx: Transaction, task_id: str) -> None:
    """End the pause that a reload put on a task. A pause for any other reason stays.

    Nobody asked for this pause, so a slot that fell within it still runs.
    """
    task = tasks.get(tx, task_id)
    if task and task.reload_hold:
        tasks.change(tx, task.id, reload_hold=None, paused_by_reload=False)
        if task.paused_by_reload:
            pausing.go_on(ctx, tx, task, task.paused_run_at)
        tx.wake_beat()
