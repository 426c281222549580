"""Deciding on approvals, and the grants that come of it."""

from dataclasses import dataclass

from tareas.errors import ConflictError, InputError
from tareas.operations import endings, notices
from tareas.operations import tasks as task_operations
from tareas.operations.approval_requests import audit_detail
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.timing import duration
from tareas.records import Approval, Event, Grant, Page, Step
from tareas.schedules import format_duration, parse_duration
from tareas.store import approvals, audit, grants, runs, steps, tasks
from tareas.store.database import Transaction
from tareas.store.runs import StoredRun
from tareas.store.tasks import StoredTask
from tareas.task.definition import grant_scope
from tareas.task.fields import SCRIPT_MODEL
from tareas.text import clip, quoted, short
from tareas.text.times import moment


@dataclass(frozen=True)
class Briefing:
    """What a person needs in order to decide."""

    approval: Approval
    prompt: str
    schedule: str | None
    sandbox: bool
    env: tuple[str, ...]
    steps: list[Step]
    # No agent is behind it: the command is a line of the task's own.
    scripted: bool


def pending(ctx: Context, *, limit: int, cursor: str | None = None) -> Page[Approval]:
    ctx.require(Permission.SEE_APPROVALS)
    with ctx.db.read() as tx:
        return approvals.pending(tx, limit=limit, cursor=cursor)


def briefing(ctx: Context, reference: str) -> Briefing:
    ctx.require(Permission.SEE_APPROVALS)
    with ctx.db.read() as tx:
        approval = approvals.find(tx, reference)
        task, run = tasks.get(tx, approval.task_id), runs.get(tx, approval.run_id or "")
        # A run does what its own copy of the task says.
        source = run or task
        return Briefing(
            approval=approval,
            prompt=source.prompt if source else "",
            schedule=task.schedule if task else None,
            sandbox=bool(source and source.options.sandbox),
            env=source.options.env if source else (),
            steps=steps.of_run(tx, run.id) if run else [],
            scripted=bool(run and (run.model or run.options.model) == SCRIPT_MODEL),
        )


def approve(ctx: Context, reference: str, *, always: bool = False, lasting: str | None = None) -> Approval:
    ctx.require(Permission.APPROVE)
    if lasting is not None and not always:
        raise InputError("A duration applies to a grant. Approve with always as well.")
    lifetime = None if lasting is None else parse_duration(lasting)
    if lifetime is not None and not 0 < lifetime.total_seconds() <= 3650 * 86400:
        raise InputError(f"A grant lasts between 1s and 3650d, not {quoted(lasting)}.")
    with ctx.db.write() as tx:
        task, run, approval = _lock_pending(ctx, tx, reference)
        approval = approvals.close(tx, approval, "approved", _decider(ctx))
        ctx.audit(tx, "approved", task.id, task.name, audit_detail(approval), approval.run_id)
        if run is None:
            ctx.require(Permission.TRUST)
            # Any edit voids the request, so the task is still exactly what was shown.
            # Its memory was not shown, and could hold instructions.
            tasks.change(tx, task.id, trusted=True, note=None, last_result=None, last_result_at=None)
            ctx.audit(tx, "trusted", task.id, task.name)
            return approval
        if always:
            scope = grant_scope(task.prompt, task.options)
            if scope != grant_scope(run.prompt, run.options):
                raise ConflictError(
                    "The task has changed since this run began, so this can be approved once but not always."
                )
            grants.add(tx, approval, scope, _decider(ctx), tx.now + lifetime if lifetime else None)
            ctx.audit(tx, "granted", task.id, task.name, audit_detail(approval), run.id)
        runs.move(tx, run, "queued", reason=None)
        return approval


def deny(ctx: Context, reference: str, reason: str | None = None) -> Approval:
    ctx.require(Permission.DENY)
    reason = clip(reason.strip(), 2000) or None if reason else None
    with ctx.db.write() as tx:
        task, run, approval = _lock_pending(ctx, tx, reference)
        approval = approvals.close(tx, approval, "denied", _decider(ctx), reason)
        ctx.audit(tx, "denied", task.id, task.name, audit_detail(approval), approval.run_id)
        if run:
            runs.move(tx, run, "queued", reason=None)
        return approval


def _decider(ctx: Context) -> str:
    return f"{ctx.actor.name} ({ctx.actor.interface})"


def _lock_pending(
    ctx: Context, tx: Transaction, reference: str
) -> tuple[StoredTask, StoredRun | None, Approval]:
    seen = approvals.find(tx, reference)
    task = tasks.lock(tx, seen.task_id)
    approval = approvals.find(tx, seen.id)
    short_id = short(approval.id)
    if approval.status in ("approved", "denied"):
        when = moment(approval.decided_at or tx.now, ctx.settings.timezone)
        raise ConflictError(
            f"Approval {short_id} was already {approval.status} by {approval.decided_by}, {when}."
        )
    if approval.status == "cancelled" or task is None:
        cause = "its run was cancelled" if approval.run_id else "its task has changed"
        raise ConflictError(
            f"Approval {short_id} was withdrawn: {cause if task else 'its task was removed'}."
        )
    # Checked here too, so that a request expires on time even while no beat is running.
    if approval.status == "expired" or approval.expires_at <= tx.now:
        when = moment(approval.expires_at, ctx.settings.timezone)
        raise ConflictError(f"Approval {short_id} expired {when}. Nothing was run.")
    run = runs.get(tx, approval.run_id) if approval.run_id else None
    return task, run, approval


def remind_or_expire(ctx: Context, seen: Approval) -> None:
    with ctx.db.write() as tx:
        task = tasks.lock(tx, seen.task_id)
        approval = approvals.find(tx, seen.id)
        if approval.status != "pending":
            return
        if approval.expires_at > tx.now:
            if approvals.mark_reminded(tx, approval) and task:
                notices.approval_needed(ctx, tx, task, approval, reminder=True)
            return
        approvals.close(tx, approval, "expired")
        ctx.audit(
            tx, "expired", approval.task_id, approval.task_name, audit_detail(approval), approval.run_id
        )
        if run := runs.get(tx, approval.run_id or ""):
            endings.finish(
                ctx, tx, task, run, endings.Ending("failed", _expiry(run, approval), cause="expiry")
            )
        elif task:
            notices.trust_expired(ctx, tx, task)


def _expiry(run: StoredRun, approval: Approval) -> str:
    timeout = duration(run.options.approval_timeout)
    gave_way = approval.expires_at < approval.created_at + timeout
    when = "before the task's next slot" if gave_way else f"within {format_duration(timeout)}"
    return f"The approval expired: nobody decided {when}. Not run: {clip(approval.command, 500)}"


def grant_listing(
    ctx: Context, *, limit: int, cursor: str | None = None, task: str | None = None
) -> Page[Grant]:
    ctx.require(Permission.SEE_GRANTS)
    with ctx.db.read() as tx:
        task_id = task_operations.find(ctx, tx, task).id if task else None
        return grants.listing(tx, task_id=task_id, limit=limit, cursor=cursor)


def revoke(ctx: Context, reference: str) -> Grant:
    ctx.require(Permission.REVOKE)
    with ctx.db.write() as tx:
        grant = grants.find(tx, reference)
        tasks.lock(tx, grant.task_id)
        grants.remove(tx, grant.id)
        ctx.audit(tx, "revoked", grant.task_id, grant.task_name, clip(grant.command, 4000))
        return grant


def audit_trail(
    ctx: Context, *, limit: int, cursor: str | None = None, task: str | None = None
) -> Page[Event]:
    ctx.require(Permission.SEE_AUDIT_TRAIL)
    with ctx.db.read() as tx:
        task_id = task_operations.id_in_history(ctx, tx, task) if task else None
        return audit.listing(tx, task_id=task_id, limit=limit, cursor=cursor)
