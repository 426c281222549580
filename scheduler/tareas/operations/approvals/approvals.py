"""Deciding on approvals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tareas.errors import ConflictError, InputError
from tareas.operations import tasks as task_operations
from tareas.operations.approvals import granting
from tareas.operations.approvals.approval_requests import audit_detail
from tareas.operations.approvals.deciding import decider, lock_pending, place_of, resume_if_decided
from tareas.operations.approvals.permits import Action, Permits
from tareas.operations.context import Context
from tareas.operations.definitions import definitions, pausing
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.permissions import Permission
from tareas.operations.runs.starting import Origin, start_extra
from tareas.records import Approval, Event, Grant, Page
from tareas.records.approval import PAST_PAUSE
from tareas.rules.matching import match
from tareas.rules.warnings import too_wide
from tareas.store.approvals import approvals
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import define
from tareas.text import clip, short


@dataclass(frozen=True)
class Decision:
    approval: Approval
    # Those of its run that the decision approved as well.
    others: list[Approval]
    warnings: list[str]
    grants: list[Grant]


def pending(ctx: Context, *, limit: int, cursor: str | None = None) -> Page[Approval]:
    ctx.require(Permission.SEE_APPROVALS)
    with ctx.db.read() as tx:
        return approvals.pending(tx, limit=limit, cursor=cursor)


def approve(
    ctx: Context,
    reference: str,
    *,
    always: bool = False,
    rules: Sequence[str] = (),
    lasting: str | None = None,
    rest_of_run: bool = False,
    together: bool = False,
) -> Decision:
    """`together` approves each pending request that was made at once with this one."""
    ctx.require(Permission.APPROVE)
    terms = granting.terms(always=always, rules=rules, lasting=lasting)
    if together and (always or rules):
        raise InputError("A grant is made for one request. Approve that by itself, then the others together.")
    with ctx.db.write() as tx:
        task, run, batch = lock_pending(ctx, tx, reference, together=together)
        if batch[0].kind == "question":
            raise ConflictError(
                f"This is a question. Answer it with: tareas answer {short(batch[0].id)} TEXT"
            )
        if run is None:
            if rules or rest_of_run:
                raise InputError("This request is about a task, so it has no run and takes no rule.")
            apply = _approve_past_pause if batch[0].kind in PAST_PAUSE else _approve_definition
            return Decision(apply(ctx, tx, task, batch[0]), [], [], [])
        if rest_of_run and (first := approvals.pending_of_run(tx, run.id)[0]).id != batch[0].id:
            raise ConflictError(f"Request {short(first.id)} comes before this one. Decide it first.")
        approved = _approve(
            ctx, tx, batch[0], always=always, granted_rules=terms.rules, rest_of_run=rest_of_run
        )
        granting.grant(ctx, tx, task, run, approved, terms, decider(ctx))
        permits, chosen = Permits(tx, task, run), {approval.id for approval in batch}
        others = []
        for other in approvals.pending_of_run(tx, run.id):
            same_host = always and other.host and other.host == approved.host
            by_grant = same_host or ((always or rules) and permits.ruling_on(_deed_of(other)).grant)
            if other.id in chosen or by_grant or (rest_of_run and _in_rest_of_run(run, other)):
                others.append(_approve(ctx, tx, other))
        resume_if_decided(tx, run, approved)
        warnings = [*too_wide(terms.rules)]
        if rules and (why_not := match(permits.rules(), approved.command).why_not):
            warnings.append(f"The same command would ask again. {why_not}")
        return Decision(approved, others, warnings, granting.still_granted(tx, approved))


def _approve(ctx: Context, tx: Transaction, approval: Approval, **outcome: Any) -> Approval:
    approval = approvals.close(tx, approval, "approved", decider(ctx), **outcome)
    detail = f"{'the rest of the run, from ' if approval.rest_of_run else ''}{audit_detail(approval)}"
    ctx.audit(tx, "approved", approval.task_id, approval.task_name, detail, approval.run_id)
    return approval


def _approve_definition(ctx: Context, tx: Transaction, task: StoredTask, approval: Approval) -> Approval:
    ctx.require(Permission.TRUST)
    # Any edit voids the request, so the task is still exactly what was shown.
    options = approvals.proposal_of_task(tx, task.id)
    trusted = options.pop("trusted", False)
    Refusals(ctx, tx).check(
        define(task.definition().written() | options | {"trusted": trusted or task.trusted}), task
    )
    approval = _approve(ctx, tx, approval)
    if options:
        if task.obstacle:
            raise ConflictError(task.obstacle)
        definitions.redefine(ctx, tx, task, task.definition().model_copy(update=options), drop_grants=False)
    # Its memory was not shown, and could hold instructions.
    tasks.change(
        tx, task.id, trusted=trusted or task.trusted, note=None, last_result=None, last_result_at=None
    )
    if trusted:
        ctx.audit(tx, "trusted", task.id, task.name)
    return approval


def _approve_past_pause(ctx: Context, tx: Transaction, task: StoredTask, approval: Approval) -> Approval:
    origin = approvals.proposal_of_task(tx, task.id, ["run"])
    approval = _approve(ctx, tx, approval)
    if approval.kind == "resume":
        pausing.resume(ctx, tx, task)
    else:
        start_extra(ctx, tx, task, Origin(**origin))
    return approval


def _deed_of(approval: Approval) -> Action:
    return Action("command" if approval.kind == "command" else "tool", approval.command)


def _in_rest_of_run(run: StoredRun, other: Approval) -> bool:
    return not (other.once_only or (other.host and run.options.hosts))


def deny(
    ctx: Context, reference: str, reason: str | None = None, *, once: KeyedRequest | None = None
) -> Approval:
    """It also withdraws the requests that would have run after it."""
    ctx.require(Permission.DENY)
    reason = clip(reason.strip(), 2000) or None if reason else None
    with ctx.db.write() as tx:
        task, run, [approval] = lock_pending(ctx, tx, reference)
        approval = approvals.close(tx, approval, "denied", decider(ctx), denial=reason)
        ctx.audit(tx, "denied", task.id, task.name, audit_detail(approval), approval.run_id)
        if run:
            for other in approvals.pending_of_run(tx, run.id):
                if other.step == approval.step and place_of(other) > place_of(approval):
                    approvals.close(tx, other, "cancelled")
            resume_if_decided(tx, run, approval)
        if once:
            once.remember(tx, approval.id)
        return approval


def audit_trail(
    ctx: Context, *, limit: int, cursor: str | None = None, task: str | None = None
) -> Page[Event]:
    ctx.require(Permission.SEE_AUDIT_TRAIL)
    with ctx.db.read() as tx:
        task_id = task_operations.id_in_history(ctx, tx, task) if task else None
        return audit.listing(tx, task_id=task_id, limit=limit, cursor=cursor)
