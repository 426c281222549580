"""Starts the tasks that follow one, in the transaction that ends its run."""

import logging
import uuid
from datetime import datetime
from functools import partial

from tareas.errors import ConflictError
from tareas.operations.context import Context
from tareas.operations.definitions.timing import duration
from tareas.operations.notices import alert_policy, notices
from tareas.operations.runs import starting
from tareas.schedules import MANUAL
from tareas.store.engine import savepoints
from tareas.store.engine.database import Transaction
from tareas.store.ledger import daily_totals
from tareas.store.runs import backlog, firing, runs
from tareas.store.runs.firing import NewRun
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import chains, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.text import clip, short

log = logging.getLogger(__name__)


class _NotNow(Exception):
    """The follower is not meant to run at present, which is no trouble."""


def is_awaited(tx: Transaction, run: StoredRun, status: str) -> bool:
    """Whether this ending may start another run. A reply is a conversation, and no result of the task."""
    return status in ("succeeded", "failed") and not run.message and chains.has_followers(tx, run.id)


def start_followers(ctx: Context, tx: Transaction, first: StoredTask, ended: StoredRun) -> None:
    """Give each follower one run: queued, or skipped with the reason. The caller has locked `first`."""
    vouched = first.by_people and ended.vouched
    origin = starting.Origin(
        "after", first.name, ended.id, _result(ended), vouched, ended.sender_role, ended.from_webhook
    )
    for task in chains.lock_followers(tx, first.id, "success" if ended.status == "succeeded" else "failure"):
        fault = savepoints.attempt(tx, partial(_start, ctx, tx, task, origin))
        if fault is None:
            continue
        reason = _reason(fault)
        if unrecorded := savepoints.attempt(tx, partial(_skip, ctx, tx, task, origin, reason)):
            log.error("%s: not started after run %s. %s %s", task.name, ended.id, reason, unrecorded)
        else:
            daily_totals.add(tx, task.id, earlier_task_id=first.id, skipped=1)
        if not isinstance(fault, _NotNow) and (
            untold := savepoints.attempt(tx, partial(_alert, ctx, tx, task, first, reason))
        ):
            log.error("%s: no alert was sent. %s", task.name, untold)


def _result(run: StoredRun) -> str:
    parts = [run.reason if run.status == "failed" else None, run.output]
    text = "\n\n".join(filter(None, parts))
    room = starting.INPUT_LIMIT
    while (size := len((kept := clip(text, room)).encode(errors="replace"))) > starting.INPUT_LIMIT:
        room = min(room, len(text)) * starting.INPUT_LIMIT // size - 1
    return kept


def _start(ctx: Context, tx: Transaction, task: StoredTask, origin: starting.Origin) -> None:
    _refuse_if_stopped(tx, task)
    due_at = _paced(ctx, tx, task) if task.after_by_agent else tx.now
    run = starting.start_extra(ctx, tx, task, origin, due_at=due_at)
    if task.status == "paused":
        runs.move(tx, run, "queued", held="pause", reason="It waits until its task is resumed.")
    elif due_at > tx.now and not run.held:
        runs.move(tx, run, "queued", ready_at=due_at, reason=f"It waits: {_pace(ctx)}")


def _refuse_if_stopped(tx: Transaction, task: StoredTask) -> None:
    once = task.oneshot and task.rule == MANUAL
    if once and (only := backlog.first(tx, task.id)):
        raise _NotNow(f"The task runs once, and run {short(only.id)} is that run.")
    # A paused task skips the run. A manual one-shot has only this run, so that is held until it is resumed.
    if task.status == "paused" and not once:
        raise _NotNow("The task is paused.")
    if why := task.outside_calendar(tx.now):
        raise _NotNow(why)


def _paced(ctx: Context, tx: Transaction, task: StoredTask) -> datetime:
    """When the follower may run, given the agents' `min_interval`.

    An early run is delayed and not skipped, since the leading task's runs vary in length. At most one run is
    delayed.
    """
    shortest = duration(ctx.settings.scheduler.agents.min_interval)
    # Such a task could otherwise loop, by making a new follower of itself in each run.
    last = chains.last_due(tx, task.id) or (task.created_at if "scheduler" in task.options.tools else None)
    if last and last > tx.now:
        raise _NotNow(f"Another run is waiting: {_pace(ctx)}")
    return max(tx.now, last + shortest) if last else tx.now


def _pace(ctx: Context) -> str:
    return f"a follower that an agent set up runs at most every {ctx.settings.scheduler.agents.min_interval}."


def _reason(fault: Exception) -> str:
    if isinstance(fault, starting.BacklogError):
        return f"Its backlog is full: {starting.MOST_INPUTS:,} runs with an input are waiting."
    if isinstance(fault, _NotNow | ConflictError):
        return str(fault)
    return f"Its stored row is damaged, or Tareas has a fault: {type(fault).__name__}: {fault}"[:500]


def _skip(ctx: Context, tx: Transaction, task: StoredTask, origin: starting.Origin, reason: str) -> None:
    run = NewRun(
        task_seq=task.seq,
        run_id=str(uuid.uuid4()),
        status="skipped",
        reason=None,
        manual=True,
        late=False,
        queue=task.options.queue,
        held=None,
        due_at=tx.now,
        missed_from=None,
        ready_at=None,
        published_at=None,
        finished_at=tx.now,
        next_run_at=None,
    )
    firing.fire(tx, [run])
    # With its input, so that a retry makes up for it.
    starting.record_origin(ctx, tx, task, run.run_id, origin, reason=reason)


def _alert(ctx: Context, tx: Transaction, task: StoredTask, first: StoredTask, reason: str) -> None:
    if task.after_alerted_at is None or tx.now - task.after_alerted_at >= alert_policy.REMINDER_GAP:
        tasks.change(tx, task.id, after_alerted_at=tx.now)
        notices.not_started_after(ctx, tx, task, first.name, reason)
