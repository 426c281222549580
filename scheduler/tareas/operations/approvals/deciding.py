"""The steps that all decisions share: locking a pending request, and resuming its run."""

from tareas.errors import ConflictError
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.approvals.unanswered import unanswered
from tareas.operations.context import Context
from tareas.records import Approval
from tareas.store.approvals import approvals
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.text import short
from tareas.text.times import moment


def decider(ctx: Context) -> str:
    return f"{ctx.actor.name} ({ctx.actor.interface})"


def lock_pending(
    ctx: Context, tx: Transaction, reference: str, *, together: bool = False
) -> tuple[StoredTask, StoredRun | None, list[Approval]]:
    seen = approvals.find(tx, reference)
    task = tasks.lock(tx, seen.task_id)
    approval = approvals.find(tx, seen.id)
    batch = [a for a in approvals.asked_with(tx, approval) if a.status == "pending"] if together else []
    approval = batch[0] if batch else approval
    name = f"{kind_of(approval).noun} {short(approval.id)}"
    if approval.status in ("approved", "denied"):
        when = moment(approval.decided_at or tx.now, ctx.settings.timezone)
        verb = "answered" if approval.answer else approval.status
        raise ConflictError(f"{name} was already {verb} by {approval.decided_by}, {when}.")
    if end := unanswered(tx, approval):
        when = moment(approval.expires_at, ctx.settings.timezone)
        what = f"was withdrawn: {end.why_withdrawn}" if end.why_withdrawn else f"expired {when}"
        raise ConflictError(f"{name} {what}. {end.effect}")
    if task is None:
        raise ConflictError(f"{name} was withdrawn: its task was removed.")
    run = runs.get(tx, approval.run_id) if approval.run_id else None
    return task, run, batch or [approval]


def place_of(approval: Approval) -> tuple[int, int]:
    return approval.step or 0, approval.position or 0


def resume_if_decided(tx: Transaction, run: StoredRun, decided: Approval) -> None:
    """Queue the run again, unless it waits for an earlier request or is running an earlier command."""
    earlier = (other for other in approvals.pending_of_run(tx, run.id) if place_of(other) < place_of(decided))
    if run.status == "waiting" and not any(earlier):
        runs.move(tx, run, "queued", reason=None)
