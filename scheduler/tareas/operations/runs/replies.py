"""Runs that a person's message starts: a reply to a result, or a word with the scheduling agent."""

from typing import Any

from tareas.errors import ConflictError
from tareas.operations.approvals.questions import written
from tareas.operations.context import Context
from tareas.operations.definitions import hidden_tasks
from tareas.operations.permissions import Permission
from tareas.operations.runs.starting import Origin, as_it_is_now, start_extra
from tareas.records import Run
from tareas.store.deliveries import deliveries
from tareas.store.engine.database import Transaction
from tareas.store.runs import backlog, runs
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.tasks.tasks import StoredTask
from tareas.task.engines import engine_of
from tareas.task.stored_options import read_options
from tareas.text import counted, short

_MOST_UNFINISHED = 20
_SCHEDULING = {
    "name": "Chat",
    "prompt": "Manage scheduled tasks as the message asks.",
    "tools": ["scheduler"],
    "notify": [],
    "max_steps": 10,
    "timeout": "5m",
}


def reply(ctx: Context, reference: str, text: str, *, key: str | None = None) -> Run:
    """Queue a run that continues a finished one's conversation, under the task as it is now."""
    ctx.require(Permission.REPLY)
    text = written(text, "reply")
    keyed = KeyedRequest(key, f"reply {reference} {text}") if key else None
    with ctx.db.write() as tx:
        if keyed and (answer := keyed.earlier_answer(tx)):
            return as_it_is_now(tx, answer)
        run = reply_in(ctx, tx, runs.find(tx, reference, ctx.scope), text)
        if keyed:
            keyed.remember(tx, run.model_dump_json())
        return run


def reply_in(ctx: Context, tx: Transaction, earlier: StoredRun, text: str) -> Run:
    ctx.require(Permission.REPLY)
    if earlier.scheduling:
        return ask_scheduling_agent(ctx, tx, text, earlier)
    task = hidden_tasks.lock_task_of(tx, earlier)
    if cause := _obstacle(ctx, task, earlier):
        raise ConflictError(cause)
    if task is None:
        # Its trust and rules ended with it.
        options = earlier.options.model_copy(update={"allow": ()})
        task = hidden_tasks.stand_in(tx, earlier, options, trusted=False)
    if backlog.count(tx, task.id, up_to=_MOST_UNFINISHED) >= _MOST_UNFINISHED:
        raise ConflictError(
            f"The task has {counted(_MOST_UNFINISHED, 'unfinished run')}. Reply when they end."
        )
    # What an untrusted run read or was told must not reach a trusted one.
    trusted = task.trusted and earlier.trusted
    options = task.options.model_copy(update={"workdir": earlier.options.workdir})
    run = _start(ctx, tx, task, text, earlier, trusted=trusted, options_json=options.stored_options())
    ctx.audit(tx, "replied", task.id, task.name, f"to run {short(earlier.id)}", run.id)
    return run


def ask_scheduling_agent(ctx: Context, tx: Transaction, text: str, earlier: StoredRun | None = None) -> Run:
    ctx.require(Permission.CHAT)
    task = hidden_tasks.add(tx, _SCHEDULING | {"timezone": ctx.settings.timezone})
    return _start(ctx, tx, task, text, earlier, scheduling=True)


def _start(
    ctx: Context, tx: Transaction, task: StoredTask, text: str, earlier: StoredRun | None, **values: Any
) -> Run:
    address = ctx.actor.chat or (earlier and deliveries.address_of_result(tx, earlier.id))
    values |= {"message": text, "sender": ctx.actor.name, "sender_role": ctx.actor.role}
    values |= {"reply_to": earlier and earlier.id, "chat": address and address.dump()}
    vouched = ctx.actor.may(Permission.TRUST) and (earlier is None or earlier.vouched)
    from_webhook = bool(earlier and earlier.from_webhook)
    origin = Origin("message", ctx.actor.name, vouched=vouched, from_webhook=from_webhook)
    return start_extra(ctx, tx, task, origin, **values).public()


def obstacle(ctx: Context, reference: str) -> str | None:
    """Why a run cannot be replied to."""
    with ctx.db.read() as tx:
        run = runs.find(tx, reference, ctx.scope)
        if run.scheduling:
            return None if ctx.actor.may(Permission.CHAT) else "Only an admin talks to the scheduling agent."
        return _obstacle(ctx, tasks.get(tx, run.task_id), run)


def _obstacle(ctx: Context, task: StoredTask | None, run: StoredRun) -> str | None:
    if not run.finished_at:
        return f"Run {short(run.id)} is still {run.status}. Reply when it has ended."
    if run.trial:
        return "It is a trial, and a reply would be a real run. Change the prompt, and try it again."
    if not all(engine_of(model).takes_replies for model in (run.model, (task or run).options.model)):
        return "The task is a script, so there is no agent to reply to."
    if (task is None or task.source == tasks.HIDDEN) and not ctx.actor.may(Permission.EDIT):
        return "Its task is gone, as a one-shot is after its run, so only an admin can reply."
    if task and task.source == tasks.HIDDEN and (task.trusted or task.options.allow):
        return "Its task is gone, and a retry is under way. Reply when that has ended."
    obstacle = read_options((task or run).options_json).obstacle
    return obstacle and f"The task {obstacle}"
