"""Grants: making them with an approval, listing and revoking them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from tareas.errors import ConflictError, InputError
from tareas.operations import tasks as task_operations
from tareas.operations.approvals.approval_requests import audit_detail
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.approvals.permits import Permits, read_only_text
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.records import Approval, Event, Grant, GrantKind, Page
from tareas.rules.matching import match
from tareas.rules.rule import MOST_RULES, read_rule
from tareas.schedules import parse_duration
from tareas.store.approvals import approvals, grants
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import removed_tasks, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import grant_scope
from tareas.text import clip, quoted
from tareas.text.numbers import refuse_two_readings


@dataclass(frozen=True)
class Terms:
    always: bool
    rules: tuple[str, ...]
    read_only: bool
    lifetime: timedelta | None


def terms(*, always: bool, rules: Sequence[str], read_only: bool, lasting: str | None) -> Terms:
    if lasting is not None and not (always or rules or read_only):
        raise InputError("A duration applies to a grant. Approve with always, a rule or read-only as well.")
    try:
        refuse_two_readings(lasting or "")
    except ValueError as error:
        raise InputError(f"Nothing was approved: {error}") from None
    lifetime = None if lasting is None else parse_duration(lasting)
    if lifetime is not None and not 0 < lifetime.total_seconds() <= 3650 * 86400:
        raise InputError(f"A grant lasts between 1s and 3650d, not {quoted(lasting)}.")
    rules = [rules] if isinstance(rules, str) else rules
    if len(rules) > MOST_RULES:
        raise InputError(f"That is {len(rules):,} rules; the limit is {MOST_RULES}.")
    try:
        return Terms(
            always, tuple(dict.fromkeys(read_rule(text).text for text in rules)), read_only, lifetime
        )
    except ValueError as error:
        raise InputError(f"Nothing was approved: {error}") from None


def grant(
    ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, approval: Approval, terms: Terms, by: str
) -> None:
    """The caller holds the task's lock."""
    if not (terms.always or terms.rules or terms.read_only):
        return
    if approval.once_only:
        raise ConflictError(f"This can be approved once but not always, since {approval.why}")
    if terms.read_only and not approval.read_only_paths:
        raise ConflictError(
            "This request does not offer read-only. That takes a task with a workdir or readable, a worker "
            "that can make a sandbox around them, and a command that is not marked as needing more."
        )
    if terms.rules and not kind_of(approval).offers("rules"):
        raise InputError("Rules are for commands, and this request is for a tool call.")
    scope = grant_scope(task.prompt, task.options)
    if run.trial and (task.source == tasks.HIDDEN or scope != Permits(tx, task, run).scope):
        raise ConflictError("The trial's options are not saved, so this can be approved once but not always.")
    if scope != Permits(tx, task, run).scope:
        raise ConflictError(
            "The task has changed since this run began, so this can be approved once but not always."
        )
    if len({*grants.texts(tx, task.id, scope, "rule"), *terms.rules}) > MOST_RULES:
        raise InputError(f"A task can be granted {MOST_RULES} rules. Revoke some first.")
    for kind, text in _granted_with(approval):
        grants.add(tx, task.id, scope, kind, text, by, tx.now + terms.lifetime if terms.lifetime else None)
        detail = f"{kind}: {text}" if kind in ("rule", "host", "read_only") else audit_detail(approval)
        ctx.audit(tx, "granted", task.id, task.name, detail, run.id)


def _granted_with(approval: Approval) -> list[tuple[GrantKind, str]]:
    granted: list[tuple[GrantKind, str]] = [("rule", rule) for rule in approval.granted_rules]
    if approval.read_only:
        granted.append(("read_only", read_only_text(approval.read_only_paths)))
    always = kind_of(approval).grant if approval.always else None
    return [*granted, always] if always else granted


def still_granted(tx: Transaction, approval: Approval) -> list[Grant]:
    """Those of its grants that have not ended. One that was given again since belongs to the later answer."""
    return [grant for grant in granted_alike(tx, approval) if grant.created_at == approval.decided_at]


def granted_alike(tx: Transaction, approval: Approval) -> list[Grant]:
    """The task's grants for what was granted with this approval, whoever gave them."""
    return grants.live_for(tx, approval.task_id, _granted_with(approval))


def shortfall(permits: Permits, approval: Approval) -> str | None:
    """A warning, if the rules that came with an approval leave its own command uncovered."""
    if not approval.granted_rules or approval.always:
        return None
    why_not = match(permits.rules(), approval.command).why_not
    return why_not and f"The same command would ask again. {why_not}"


def listing(ctx: Context, *, limit: int, cursor: str | None = None, task: str | None = None) -> Page[Grant]:
    ctx.require(Permission.SEE_GRANTS)
    with ctx.db.read() as tx:
        task_id = task_operations.find(ctx, tx, task).id if task else None
        return grants.listing(tx, task_id=task_id, limit=limit, cursor=cursor)


def revoke(ctx: Context, reference: str) -> Grant:
    ctx.require(Permission.REVOKE)
    with ctx.db.write() as tx:
        tasks.lock(tx, grants.find(tx, reference).task_id)
        # Someone else may have revoked it while this waited for the lock.
        grant = grants.find(tx, reference)
        _revoke(ctx, tx, grant)
        return grant


def undo(ctx: Context, approval_reference: str) -> Approval:
    """Revoke what was granted with an approval. The approval itself stands."""
    ctx.require(Permission.REVOKE)
    with ctx.db.write() as tx:
        approval = approvals.find(tx, approval_reference)
        tasks.lock(tx, approval.task_id)
        for grant in still_granted(tx, approval):
            _revoke(ctx, tx, grant)
        return approval


def revoke_those_of(ctx: Context, tx: Transaction, name: str) -> list[Grant]:
    """Revoke the grants that one person gave, through whichever interface."""

    def is_theirs(created_by: str) -> bool:
        # `decider` puts the interface in brackets, which no name can hold.
        return created_by.partition(" (")[0] == name

    def theirs() -> list[Grant]:
        return [grant for grant in grants.all_live(tx) if is_theirs(grant.created_by)]

    for task_id in sorted({grant.task_id for grant in theirs()}):
        tasks.lock(tx, task_id)
    # Someone else may have revoked or renewed one while this waited for the locks.
    ended = theirs()
    for grant in ended:
        _revoke(ctx, tx, grant)
    removed_tasks.drop_grants(tx, is_theirs)
    return ended


def _revoke(ctx: Context, tx: Transaction, grant: Grant) -> None:
    grants.remove(tx, grant.id)
    ctx.audit(tx, "revoked", grant.task_id, grant.task_name, clip(grant.command, 4000))


def last_revoked(ctx: Context, task: str) -> Event | None:
    ctx.require(Permission.SEE_GRANTS)
    with ctx.db.read() as tx:
        return audit.latest(tx, task_operations.id_in_history(ctx, tx, task), ["revoked"], tx.now)
