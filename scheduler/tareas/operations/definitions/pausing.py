"""Stops and starts a locked task's clock, and the runs that it has queued."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from tareas.errors import ConflictError
from tareas.operations.approvals import approval_requests
from tareas.operations.context import Context
from tareas.operations.definitions import run_limit
from tareas.operations.definitions.timing import first_run, schedule_of
from tareas.records.approval import PAST_PAUSE
from tareas.store.engine.database import Transaction
from tareas.store.ledger import daily_totals
from tareas.store.runs import backlog, runs
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.store.upkeep import restores
from tareas.task.stored_options import DAMAGED
from tareas.text import quoted


def pause(
    ctx: Context, tx: Transaction, task: StoredTask, why: str | None = None, *, by_agent: bool = False
) -> None:
    if task.status == "paused" and not _gives_way(tx, task, by_agent):
        return
    paused: dict[str, Any] = {"status": "paused", "paused_at": tx.now, "paused_by_agent": by_agent}
    paused |= {"paused_run_at": task.coming_run_at, "next_run_at": None, "paused_by_reload": False}
    tasks.change(tx, task.id, **paused)
    ctx.audit(tx, "paused", task.id, task.name, why)
    stop_queued(tx, replace(task, **paused))
    approval_requests.retime(tx, task.id)


def _gives_way(tx: Transaction, task: StoredTask, to_agent: bool) -> bool:
    """A reload's pause gives way to any other, and an agent's or a restore's to one that is no agent's."""
    if task.paused_by_reload or to_agent:
        return task.paused_by_reload
    return task.paused_by_agent or task.paused_at in restores.times(tx)


def stop_queued(tx: Transaction, task: StoredTask) -> None:
    slots, others = backlog.stop_for_pause(tx, task)
    if slots + others:
        daily_totals.add(tx, task.id, skipped=slots + others)
    run_limit.give_back(tx, task, slots)
    release_next(tx, task)


def release_next(tx: Transaction, task: StoredTask) -> None:
    if following := backlog.next_in_turn(tx, task.id):
        runs.move(tx, following, "queued", reason=None)


def resume(ctx: Context, tx: Transaction, task: StoredTask) -> None:
    if task.status == "active":
        return
    if task.reload_hold:
        raise ConflictError(f"Task {quoted(task.name)} cannot be resumed yet. {task.reload_hold}")
    if task.oneshot:
        # A one-shot whose time passed during the pause runs now, and does not count as late.
        run_at = task.paused_run_at and max(task.paused_run_at, tx.now)
    elif schedule := schedule_of(task):
        run_at = first_run(schedule, task.id, task.options.jitter, tx.now)
    else:
        raise ConflictError(task.obstacle or f"Task {quoted(task.name)} {DAMAGED}")
    tasks.change(tx, task.id, failures=0)
    go_on(ctx, tx, task, run_at)


def go_on(ctx: Context, tx: Transaction, task: StoredTask, run_at: datetime | None) -> None:
    tasks.change(tx, task.id, status="active", paused_at=None, paused_run_at=None, next_run_at=run_at)
    tasks.change(tx, task.id, paused_by_agent=False, pause_guarded=False)
    approval_requests.withdraw(tx, task.id, *PAST_PAUSE)
    backlog.go_on_after_pause(tx, task)
    release_next(tx, task)
    tx.wake_beat()
    ctx.audit(tx, "resumed", task.id, task.name)
    approval_requests.retime(tx, task.id)
