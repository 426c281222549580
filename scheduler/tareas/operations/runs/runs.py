"""Starting a run by hand, cancelling one, and reading history."""

from datetime import datetime
from typing import get_args

from tareas.errors import ConflictError, InputError, NotFoundError
from tareas.operations import tasks
from tareas.operations.approvals import approval_requests
from tareas.operations.context import Context
from tareas.operations.definitions import agent_rules
from tareas.operations.permissions import Permission
from tareas.operations.runs import endings, webhook_text
from tareas.operations.runs.starting import Origin, as_it_is_now, checked_input, start_extra
from tareas.records import Page, Run, RunStatus, Transcript
from tareas.service.known_secrets import mask_for, secrets_of_task
from tareas.store.approvals import approvals
from tareas.store.deliveries import deliveries
from tareas.store.engine.database import Transaction
from tareas.store.runs import files, history, inputs, runs, search, steps
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.text import quoted, short


def start(ctx: Context, reference: str, *, text: str | None = None, key: str | None = None) -> Run:
    """Queue an extra run now, with `text` as its input. The schedule is left alone, also a one-shot's."""
    ctx.require(Permission.OPERATE)
    request, origin = f"run {reference}", Origin("manual", ctx.actor.name)
    if text is not None:
        vouched = ctx.actor.may(Permission.TRUST)
        origin = origin._replace(input=checked_input(text), vouched=vouched, sender_role=ctx.actor.role)
        request = f"{request}\0{text}"
    keyed = KeyedRequest(key, request) if key else None
    with ctx.db.write() as tx:
        if keyed and (answer := keyed.earlier_answer(tx)):
            return as_it_is_now(tx, answer)
        task = tasks.lock(ctx, tx, reference)
        # A run with an input may always queue, unless another run starts it, since that could be a loop.
        if agent_rules.apply_to(ctx) and (text is None or ctx.actor.task_id):
            agent_rules.check_start(ctx, tx, task)
        origin = origin._replace(from_webhook=webhook_text.has_reached_actor(ctx, tx))
        if not agent_rules.pause_stops(ctx, tx, task):
            run = start_extra(ctx, tx, task, origin).public()
            if keyed:
                keyed.remember(tx, run.model_dump_json())
            return run
        refusal = approval_requests.ask_past_pause(ctx, tx, task, "run", origin._asdict())
    raise refusal


def cancel(ctx: Context, reference: str) -> Run:
    ctx.require(Permission.OPERATE)
    with ctx.db.write() as tx:
        task, run = runs.lock(tx, runs.find(tx, reference, ctx.scope).id)
        if run is None:
            raise NotFoundError(f"No run matches {quoted(reference)}.")
        if run.finished_at:
            raise ConflictError(f"Run {short(run.id)} has already ended: {run.status}.")
        ctx.audit(tx, "cancelled", run.task_id, run.task_name, run_id=run.id)
        ending = endings.Ending("cancelled", f"Cancelled by {ctx.actor.name} ({ctx.actor.interface}).")
        return _with_files(tx, endings.finish(ctx, tx, task, run, ending))


def get(ctx: Context, reference: str) -> Run:
    with ctx.db.read() as tx:
        return _with_files(tx, runs.find(tx, reference, ctx.scope))


def file(ctx: Context, reference: str, name: str) -> bytes:
    with ctx.db.read() as tx:
        run = runs.find(tx, reference, ctx.scope)
        names = [attached.name for attached in files.of_run(tx, run.id)]
        if name in names and (content := files.content(tx, run.id, name)) is not None:
            return content
    has = f"It has: {', '.join(map(quoted, names))}." if names else "It has none."
    raise NotFoundError(f"Run {short(run.id)} has no file {quoted(name)}. {has}")


def transcript(ctx: Context, reference: str) -> Transcript:
    with ctx.db.read() as tx:
        run = runs.find(tx, reference, ctx.scope)
        journal = steps.of_run(tx, run.id)
        return Transcript.model_construct(
            **vars(_with_files(tx, run)),
            prompt=run.prompt,
            input=_masked_input(ctx, tx, run) if run.has_input else None,
            model=run.model,
            worker=run.worker,
            steps=journal,
            hosts_reached=sorted({host for step in journal for host in step.hosts_reached}),
            hosts_refused=sorted({host for step in journal for host in step.hosts_refused}),
            secret_requests=[request for step in journal for request in step.secret_requests],
            approvals=approvals.of_run(tx, run.id),
            deliveries=deliveries.of_run(tx, run.id),
        )


def _masked_input(ctx: Context, tx: Transaction, run: runs.StoredRun) -> str:
    mask = mask_for(ctx.settings).plus(secrets_of_task(run.options))
    return mask(inputs.of_run(tx, run.id) or "")


def listing(
    ctx: Context,
    *,
    limit: int,
    cursor: str | None = None,
    task: str | None = None,
    status: RunStatus | None = None,
    wanted: search.Search | None = None,
) -> Page[Run]:
    """Newest first. `task` may name one that has since been removed. A search finds only runs that ended."""
    if status not in (None, *get_args(RunStatus)):
        raise InputError(f"status: expected one of {', '.join(get_args(RunStatus))}, got {quoted(status)}.")
    with ctx.db.read() as tx:
        task_id = tasks.id_in_history(ctx, tx, task) if task else None
        if wanted:
            return search.listing(
                tx, wanted, ctx.scope, task_id=task_id, status=status, limit=limit, cursor=cursor
            )
        return history.listing(tx, ctx.scope, task_id=task_id, status=status, limit=limit, cursor=cursor)


def recent_outcomes(ctx: Context, task_ids: list[str], *, each: int) -> dict[str, list[RunStatus]]:
    """For up to 200 tasks, the statuses of their last runs, oldest first."""
    ctx.require(Permission.SEE_ALL_TASKS)
    with ctx.db.read() as tx:
        return history.recent_statuses(tx, task_ids[:200], each)


def finished_since(ctx: Context, since: datetime, *, limit: int) -> list[Run]:
    """The latest runs that ended after `since`, oldest first."""
    ctx.require(Permission.SEE_ALL_RESULTS)
    with ctx.db.read() as tx:
        return history.finished_since(tx, since, limit)


def _with_files(tx: Transaction, run: runs.StoredRun) -> Run:
    return files.added_to(tx, [run.public()])[0]
