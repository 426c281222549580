"""Trials: runs that a person watches, of a task or of an unsaved change to it.

A trial has only the trust, rules and grants that the task has now and would still have with the change.
"""

import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from tareas.errors import ConflictError, InputError
from tareas.operations import tasks
from tareas.operations.context import Context
from tareas.operations.definitions import hidden_tasks
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.definitions.timing import duration
from tareas.operations.permissions import Permission
from tareas.operations.runs import endings, starting
from tareas.operations.tasks.editing import check_names
from tareas.records import Run
from tareas.store.engine.database import Transaction
from tareas.store.runs import backlog, runs
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Definition, define
from tareas.task.variables import unmasked

# The task's slots wait behind a trial, and nobody is told of its requests, so a forgotten one must soon end.
LONGEST_WAIT = "15m"
_MOST_UNFINISHED = 20


def start(
    ctx: Context,
    reference: str,
    changes: Mapping[str, Any],
    *,
    text: str | None = None,
    key: str | None = None,
) -> Run:
    """`changes` are as for an edit, and `text` is the run's input."""
    ctx.require(Permission.TRY)
    if changes:
        ctx.require(Permission.EDIT)

    def queue(tx: Transaction) -> Run:
        task = tasks.lock(ctx, tx, reference)
        if task.obstacle:
            raise ConflictError(task.obstacle)
        old = task.definition()
        new = define(old.written() | dict(changes))
        if "variables" in changes:
            new = new.model_copy(update={"variables": unmasked(new.variables, old.variables)})
        if (new.notify, new.tools, new.secrets) != (old.notify, old.tools, old.secrets):
            check_names(ctx, new)
        if new.queue != old.queue:
            # If no worker served it, the task's slots would wait behind the trial for ever.
            raise InputError("A change of queue cannot be tried. Save it first.")
        saved = old.written()
        unsaved = [name for name in changes if new.written().get(name) != saved.get(name)]
        return _queue(ctx, tx, task, new, text, f"unsaved: {', '.join(unsaved)}" if unsaved else None)

    return _once(ctx, key, [reference, changes, text], queue)


def start_new(ctx: Context, values: Mapping[str, Any], *, key: str | None = None) -> Run:
    """Of a task that is not created yet."""
    ctx.require(Permission.TRY)
    ctx.require(Permission.EDIT)

    def queue(tx: Transaction) -> Run:
        new = define({**values, "schedule": "manual"})
        check_names(ctx, new)
        own = new.model_dump(exclude=hidden_tasks.WHEN_TO_RUN, exclude_defaults=True)
        task = hidden_tasks.add(tx, own | {"timezone": new.timezone or ctx.settings.timezone})
        return _queue(ctx, tx, task, new, None, "not created")

    return _once(ctx, key, values, queue)


def give_way(ctx: Context, tx: Transaction, task_ids: Collection[str]) -> None:
    """For locked tasks whose slot has just been held. One run may wait for a trial, and a second ends it."""
    for trial in backlog.trials(tx, task_ids) if task_ids else ():
        if backlog.several_wait_their_turn(tx, trial.task_id):
            task = runs.lock_task(tx, trial.id)
            _end(
                ctx,
                tx,
                task,
                trial,
                "two of the task's own runs were waiting. Pause the task for a long trial",
            )


def _end(ctx: Context, tx: Transaction, task: StoredTask | None, trial: StoredRun, why: str) -> None:
    ending = endings.Ending(
        "cancelled", f"The trial was ended, since {why}.", why_withdrawn="its trial was ended"
    )
    endings.finish(ctx, tx, task, trial, ending)


def _once(ctx: Context, key: str | None, request: object, queue: Callable[[Transaction], Run]) -> Run:
    keyed = KeyedRequest(key, f"try {json.dumps(request, default=str)}") if key else None
    with ctx.db.write() as tx:
        if keyed and (answer := keyed.earlier_answer(tx)):
            return starting.as_it_is_now(tx, answer)
        run = queue(tx)
        if keyed:
            keyed.remember(tx, run.model_dump_json())
        return run


def _queue(
    ctx: Context, tx: Transaction, task: StoredTask, new: Definition, text: str | None, detail: str | None
) -> Run:
    if faults := Refusals(ctx, tx).faults(new, new.prompt, new.trusted):
        raise InputError(" ".join(faults.values()))
    for earlier in backlog.trials(tx, [task.id]):
        # Someone who goes back to the editor and tries again has left the last trial's request behind.
        if earlier.status == "waiting" and earlier.started_by == ctx.actor.name:
            _end(ctx, tx, task, earlier, "another was started")
    if backlog.count(tx, task.id, up_to=_MOST_UNFINISHED) >= _MOST_UNFINISHED:
        raise ConflictError(f"The task has {_MOST_UNFINISHED} unfinished runs. Try it when they end.")
    origin = starting.Origin("trial", ctx.actor.name)
    if text is not None:
        vouched = ctx.actor.may(Permission.TRUST)
        origin = origin._replace(input=starting.checked_input(text), vouched=vouched)
    # It shares the folder with the task's own runs, so it takes its turn as they do.
    turn: dict[str, str] = {"overlap": task.options.overlap}
    if duration(new.approval_timeout) > duration(LONGEST_WAIT):
        turn |= {"approval_timeout": LONGEST_WAIT}
    new = new.model_copy(update=turn)
    [queued] = starting.start_runs(tx, [(task, new, starting.Trigger(tx.now, manual=True))])
    run = starting.record_origin(
        ctx,
        tx,
        task,
        queued.run_id,
        origin._replace(sender_role=ctx.actor.role),
        prompt=new.prompt,
        timezone=new.timezone or task.timezone,
        options_json=new.stored_options(),
        trusted=task.trusted and new.trusted,
    )
    ctx.audit(tx, "tried", task.id, task.name, detail, run.id)
    return run.public()
