"""What every decision on a request does first and last."""

from tareas.errors import ConflictError
from tareas.operations.context import Context
from tareas.records import Approval
from tareas.store import approvals, runs, tasks
from tareas.store.database import Transaction
from tareas.store.runs import StoredRun
from tareas.store.tasks import StoredTask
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
    is_question = approval.kind == "question"
    name = f"{'Question' if is_question else 'Approval'} {short(approval.id)}"
    if approval.status in ("approved", "denied"):
        when = moment(approval.decided_at or tx.now, ctx.settings.timezone)
        verb = "answered" if approval.answer else approval.status
        raise ConflictError(f"{name} was already {verb} by {approval.decided_by}, {when}.")
    if approval.status == "cancelled" or task is None:
        cause = _why_withdrawn(tx, approval) if task else "its task was removed"
        raise ConflictError(f"{name} was withdrawn: {cause}.")
    # Checked here too, so that a request expires on time even while no beat is running.
    if approval.status == "expired" or approval.expires_at <= tx.now:
        when = moment(approval.expires_at, ctx.settings.timezone)
        raise ConflictError(f"{name} expired {when}.{'' if is_question else ' Nothing was run.'}")
    run = runs.get(tx, approval.run_id) if approval.run_id else None
    return task, run, batch or [approval]


def _why_withdrawn(tx: Transaction, approval: Approval) -> str:
    if (run := runs.get(tx, approval.run_id or "")) is None:
        return "its task has changed"
    if any(a.status == "denied" and a.step == approval.step for a in approvals.of_run(tx, run.id)):
        return "an earlier command of the same reply was denied"
    return "its run was cancelled" if run.status == "cancelled" else "its run no longer needs it"


def place_of(approval: Approval) -> tuple[int, int]:
    return approval.step or 0, approval.position or 0


def resume_if_decided(tx: Transaction, run: StoredRun, decided: Approval) -> None:
    """A run waits for its first pending request. It may be at work on an earlier one."""
    earlier = (other for other in approvals.pending_of_run(tx, run.id) if place_of(other) < place_of(decided))
    if run.status == "waiting" and not any(earlier):
        runs.move(tx, run, "queued", reason=None)
