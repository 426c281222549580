"""Deciding on approvals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tareas.errors import ConflictError, InputError
from tareas.operations import tasks as task_operations
from tareas.operations.approvals import denials, granting, questions, reruns
from tareas.operations.approvals.approval_requests import audit_detail
from tareas.operations.approvals.deciding import decider, lock_pending, place_of, resume_if_decided
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.approvals.permits import Action, Permits
from tareas.operations.context import Context
from tareas.operations.definitions import edits
from tareas.operations.permissions import Permission
from tareas.records import Approval, Event, Grant, Page, Run
from tareas.rules.warnings import too_wide
from tareas.store.approvals import approvals, grants
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.store.tasks.tasks import StoredTask
from tareas.text import clip, short


@dataclass(frozen=True)
class Decision:
    approval: Approval
    # Those of its run that the decision approved as well.
    others: list[Approval] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    grants: list[Grant] = field(default_factory=list)
    # The run that was started in place of the request's.
    rerun: Run | None = None


def pending(ctx: Context, *, limit: int, cursor: str | None = None) -> Page[Approval]:
    ctx.require(Permission.SEE_APPROVALS)
    with ctx.db.read() as tx:
        return approvals.pending(tx, limit=limit, cursor=cursor)


def choose(
    ctx: Context, reference: str, choice: str, text: str = "", *, once: KeyedRequest | None = None
) -> Decision:
    """Takes one of a request's choices by its name. `text` is the reason, answer, rules or duration."""
    if choice == "rerun":
        run = reruns.rerun(ctx, reference)
        with ctx.db.read() as tx:
            return Decision(approvals.find(tx, reference), rerun=run)
    if choice == "deny_for":
        return Decision(deny(ctx, reference, lasting=text))
    if choice == "deny":
        return Decision(deny(ctx, reference, text, once=once))
    if choice == "answer":
        return Decision(questions.answer(ctx, reference, text, once=once))
    if choice == "rules":
        if not (rules := [line for line in text.splitlines() if line.strip()]):
            raise InputError("Write a rule, or press Approve.")
        return approve(ctx, reference, rules=rules)
    switches: dict[str, Any] = {
        name: choice == name for name in ("always", "read_only", "rest_of_run", "together")
    }
    if choice != "approve" and choice not in switches:
        raise InputError("Choose approve, always or deny.")
    return approve(ctx, reference, **switches)


def approve(
    ctx: Context,
    reference: str,
    *,
    always: bool = False,
    rules: Sequence[str] = (),
    lasting: str | None = None,
    rest_of_run: bool = False,
    together: bool = False,
    read_only: bool = False,
) -> Decision:
    """`together` approves each pending request that was made at once with this one."""
    ctx.require(Permission.APPROVE)
    terms = granting.terms(always=always, rules=rules, read_only=read_only, lasting=lasting)
    if read_only and (always or rules or rest_of_run or together):
        raise InputError("Give read-only by itself, since every other answer lets commands write.")
    if together and (always or rules):
        raise InputError("A grant is made for one request. Approve that by itself, then the others together.")
    with ctx.db.write() as tx:
        task, run, batch = lock_pending(ctx, tx, reference, together=together)
        kind = kind_of(batch[0])
        if kind.takes_answer:
            raise ConflictError(f"This is a question. Answer it with: tareas {kind.how_to_answer()}")
        if read_only and (run is None or not (batch[0].kind == "command" or batch[0].read_only_paths)):
            raise ConflictError("Read-only is for a run's commands. Approve this request by itself.")
        if run is None:
            if rules or rest_of_run:
                raise InputError("This request is about a task, so it has no run and takes no rule.")
            held = grants.count(tx, task.id)
            approved = _approve(ctx, tx, task, batch[0])
            ended = held - grants.count(tx, task.id)
            return Decision(approved, warnings=[edits.grants_ended(ended)] if ended else [])
        if kind.grant is None and kind.offers("rest_of_run") and (always or rules):
            raise InputError("This request takes no always or rule. Approve it, or the rest of its run.")
        if not kind.offers("rest_of_run") and (always or rules or rest_of_run):
            raise InputError("This request takes no always, rule or rest of the run. Approve it by itself.")
        if rest_of_run and (first := approvals.pending_of_run(tx, run.id)[0]).id != batch[0].id:
            raise ConflictError(f"Request {short(first.id)} comes before this one. Decide it first.")
        approved = _approve(
            ctx,
            tx,
            task,
            batch[0],
            always=always,
            granted_rules=terms.rules,
            rest_of_run=rest_of_run,
            read_only=read_only,
        )
        granting.grant(ctx, tx, task, run, approved, terms, decider(ctx))
        permits, chosen = Permits(tx, task, run), {approval.id for approval in batch}
        others = []
        for other in approvals.pending_of_run(tx, run.id):
            same_host = always and other.host and other.host == approved.host
            by_grant = same_host or (
                (always or rules) and permits.ruling_on(Action(other.kind, other.command)).grant
            )
            if read_only and other.read_only_paths == approved.read_only_paths:
                others.append(_approve(ctx, tx, task, other, read_only=True))
            elif other.id in chosen or by_grant or (rest_of_run and _in_rest_of_run(run, other)):
                others.append(_approve(ctx, tx, task, other))
        resume_if_decided(tx, run, approved)
        warnings = [*too_wide(terms.rules)]
        warnings += filter(None, [granting.shortfall(permits, approved)])
        return Decision(approved, others, warnings, granting.still_granted(tx, approved))


def _approve(ctx: Context, tx: Transaction, task: StoredTask, approval: Approval, **outcome: Any) -> Approval:
    ctx.require(kind_of(approval).permission)
    proposal = {} if approval.run_id else approvals.proposal_of_task(tx, task.id, [approval.kind])
    approval = approvals.close(tx, approval, "approved", decider(ctx), **outcome)
    detail = f"{'the rest of the run, from ' if approval.rest_of_run else ''}{audit_detail(approval)}"
    ctx.audit(tx, "approved", approval.task_id, approval.task_name, detail, approval.run_id)
    kind_of(approval).apply(ctx, tx, task, proposal)
    return approval


def _in_rest_of_run(run: StoredRun, other: Approval) -> bool:
    # The gate judges an HTTP request again when the run reaches it, and withdraws it if it is covered.
    return other.kind != "request" and not (other.once_only or (other.host and run.options.hosts))


def deny(
    ctx: Context,
    reference: str,
    reason: str | None = None,
    *,
    lasting: str | None = None,
    once: KeyedRequest | None = None,
) -> Approval:
    """It also withdraws the requests that would have run after it.

    With `lasting`, the task does not ask about the same for so long. That can be changed after the denial.
    """
    ctx.require(Permission.DENY)
    reason = clip(reason.strip(), 2000) or None if reason else None
    length = None if lasting is None else denials.length_of(lasting)
    with ctx.db.write() as tx:
        if length is not None and not reason and (seen := approvals.find(tx, reference)).status == "denied":
            tasks.lock(tx, seen.task_id)
            return denials.make_last(ctx, tx, seen, length)
        task, run, [approval] = lock_pending(ctx, tx, reference)
        approval = approvals.close(tx, approval, "denied", decider(ctx), denial=reason)
        ctx.audit(tx, "denied", task.id, task.name, audit_detail(approval), approval.run_id)
        if length:
            approval = denials.make_last(ctx, tx, approval, length)
        if run:
            for other in approvals.of_run(tx, run.id):
                is_later = other.step == approval.step and place_of(other) > place_of(approval)
                if is_later and other.status == "pending":
                    approvals.close(tx, other, "cancelled")
                elif is_later and other.status == "approved":
                    approvals.withdraw_approved(tx, other, "an earlier command of the same reply was denied")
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
