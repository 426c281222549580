"""A new run of an earlier run's definition and input."""

from tareas.errors import ConflictError, ForbiddenError, TareasError
from tareas.operations.context import Context
from tareas.operations.definitions import hidden_tasks
from tareas.operations.permissions import Permission
from tareas.operations.runs.starting import Origin, as_it_is_now, start_extra
from tareas.records import Run
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.runs import inputs, runs
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import FIELDS, Options
from tareas.task.stored_options import read_options
from tareas.text import short

_PERMISSIONS = {name for name, field in FIELDS.items() if field.is_permission}


def retry(ctx: Context, reference: str, *, key: str | None = None) -> Run:
    ctx.require(Permission.RETRY)
    keyed = KeyedRequest(key, f"retry {reference}") if key else None
    with ctx.db.write() as tx:
        if keyed and (answer := keyed.earlier_answer(tx)):
            return as_it_is_now(tx, answer)
        old = runs.find(tx, reference, ctx.scope)
        task = hidden_tasks.lock_task_of(tx, old)
        if refusal := _refusal(ctx, task, old):
            raise refusal
        if task:
            options, was_trusted = _on_queue_of(task, old), task.trusted
        else:
            options, trusted = _still_allowed(tx, old)
            task, was_trusted = hidden_tasks.stand_in(tx, old, options, trusted=trusted), old.trusted
        text = inputs.of_run(tx, old.id) if old.has_input else None
        run = start_extra(
            ctx,
            tx,
            task,
            Origin(
                "retry",
                ctx.actor.name,
                old.id,
                text,
                old.vouched,
                from_webhook=old.from_webhook,
                event=old.event,
            ),
            prompt=old.prompt,
            timezone=old.timezone,
            options_json=options.stored_options(),
            sender_role=old.sender_role,
            trusted=old.trusted and task.trusted,
            lost_trust=was_trusted and not (old.trusted and task.trusted),
        ).public()
        if keyed:
            keyed.remember(tx, run.model_dump_json())
        return run


def is_possible(ctx: Context, reference: str) -> bool:
    with ctx.db.read() as tx:
        run = runs.find(tx, reference, ctx.scope)
        return ctx.actor.may(Permission.RETRY) and not _refusal(ctx, tasks.get(tx, run.task_id), run)


def is_outdated(ctx: Context, reference: str) -> bool:
    """Whether its task has since been given another definition."""
    with ctx.db.read() as tx:
        run = runs.find(tx, reference, ctx.scope)
        task = tasks.get(tx, run.task_id)
        return bool(task and task.source != tasks.HIDDEN and _differs(task, run))


def _refusal(ctx: Context, task: StoredTask | None, run: StoredRun) -> TareasError | None:
    name = f"Run {short(run.id)}"
    if not run.finished_at:
        return ConflictError(f"{name} is still {run.status}. Retry it when it has ended.")
    if run.trial:
        return ConflictError(f"{name} is a trial, so it is not retried. Try the task again, or run it.")
    if run.message:
        return ConflictError(f"{name} answered a message, so it is not retried. Send the message again.")
    if obstacle := read_options(run.options_json).obstacle:
        return ConflictError(f"The task {obstacle}")
    if not ctx.actor.may(Permission.EDIT):
        if task is None or task.source == tasks.HIDDEN:
            return ForbiddenError(
                "Its task is gone, as a one-shot is after its run, so only an admin can retry."
            )
        if _differs(task, run):
            return ForbiddenError(
                "The task has changed since that run, so only an admin can retry it. Run the task instead."
            )
    if task and task.source == tasks.HIDDEN:
        return ConflictError(
            "Its task is gone, and a retry or a reply is under way. Retry when that has ended."
        )
    return None


def _on_queue_of(task: StoredTask, run: StoredRun) -> Options:
    """The old queue may have no workers left."""
    return run.options.model_copy(update={"queue": task.options.queue})


def _differs(task: StoredTask, run: StoredRun) -> bool:
    then = run.prompt, run.timezone, _on_queue_of(task, run).stored_options()
    return then != (task.prompt, task.timezone, task.options.stored_options())


def _still_allowed(tx: Transaction, run: StoredRun) -> tuple[Options, bool]:
    """The options and the trust for retrying a run whose task is gone.

    Any edit of a permission counts as narrowing it.
    """
    edited = audit.fields_edited_since(tx, run.task_id, run.created_at)
    # If the run was untrusted, an edit of `trusted` took nothing from it.
    narrowed = edited & (_PERMISSIONS if run.trusted else _PERMISSIONS - {"trusted"})
    if not narrowed:
        return run.options, run.trusted
    ended = {"allow", *narrowed & {"hosts", "readable", "outside_sandbox"}}
    return run.options.model_copy(update=dict.fromkeys(ended, ())), False
