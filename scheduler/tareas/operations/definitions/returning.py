"""Puts a removed task back. `undelete` and the config file both come through here."""

from typing import Any

from tareas.operations.context import Context
from tareas.operations.definitions import chains
from tareas.operations.definitions.definitions import overdue_at
from tareas.operations.definitions.timing import first_run, schedule_of
from tareas.schedules import MANUAL
from tareas.store.engine.database import Purpose, Transaction
from tareas.store.tasks import removed_tasks, tasks
from tareas.store.tasks.removed_tasks import RemovedTask
from tareas.store.tasks.tasks import StoredTask

TOO_LATE = "It was to run once, and has had its run or missed its time, so it is paused."


def lock(tx: Transaction) -> None:
    """Call before reading a removed task. It holds off other undeletes, new `after` links and retries."""
    tx.lock_all(Purpose.KEYED_REQUEST)
    chains.lock(tx)


def is_too_late(tx: Transaction, removed: RemovedTask) -> bool:
    """Whether it is a one-shot whose run is no longer ahead of it."""
    task = removed.task
    if not task.oneshot:
        return False
    if task.rule == MANUAL:
        return removed.finished or task.last_run_at is not None
    return task.coming_run_at is None or task.coming_run_at <= tx.now


def bring_back(
    ctx: Context, tx: Transaction, removed: RemovedTask, *, pause: bool, with_grants: bool, **columns: Any
) -> StoredTask:
    """Restore a removed task. Slots that it missed do not run. The caller sets `pause` if `is_too_late`."""
    task, run_at = removed.task, removed.task.coming_run_at
    if not task.oneshot and (schedule := schedule_of(task)):
        run_at = first_run(schedule, task.id, task.options.jitter, tx.now)
    paused = pause or (task.status == "paused" and not task.paused_by_reload)
    columns |= {
        "status": "paused" if paused else "active",
        "paused_at": (task.paused_at or tx.now) if paused else None,
        "paused_by_agent": task.paused_by_agent and not pause,
        "reload_hold": None,
        "paused_by_reload": False,
        "paused_run_at": run_at if paused else None,
        "next_run_at": None if paused else run_at,
    }
    if task.overdue_at and (deadline := overdue_at(task.options.expect_success_every, tx.now)):
        columns["overdue_at"] = max(task.overdue_at, deadline)
    if first := chains.followed_by(tx, task):
        columns["after"] = first.name
    removed_tasks.put_back(tx, removed, columns, with_grants=with_grants)
    back = tasks.lock(tx, task.id)
    assert back
    ctx.audit(tx, "undeleted", back.id, back.name, "trusted" if back.trusted else None)
    if paused:
        ctx.audit(
            tx, "paused", back.id, back.name, TOO_LATE if pause else "It was paused when it was removed."
        )
    return back
