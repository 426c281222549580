"""What became of a request that nobody answered in time."""

from dataclasses import dataclass

from tareas.operations.approvals.kinds import kind_of
from tareas.records import Approval
from tareas.records.permits import permit_of
from tareas.store.approvals import approvals
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.runs import runs, steps
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.text import counted


@dataclass(frozen=True)
class Unanswered:
    # None for one that expired.
    why_withdrawn: str | None
    # A sentence on what was and was not done.
    effect: str


def unanswered(tx: Transaction, approval: Approval) -> Unanswered | None:
    """None for one that was decided or still can be."""
    if approval.status in ("approved", "denied"):
        return None
    # Check the time as well as the status: beat may be down, or the run's end may have cancelled it first.
    expired = approval.status == "expired" or approval.expires_at <= (approval.decided_at or tx.now)
    if approval.status == "pending" and not expired:
        return None
    run = runs.get(tx, approval.run_id or "")
    return Unanswered(None if expired else _why_withdrawn(tx, approval, run), _effect(tx, approval, run))


def _why_withdrawn(tx: Transaction, approval: Approval, run: StoredRun | None) -> str:
    if approval.why_withdrawn:
        return approval.why_withdrawn
    removed = tasks.get(tx, approval.task_id) is None
    if run is None:
        return "its task was removed" if removed else "its task has changed"
    earlier = (a for a in approvals.asked_with(tx, approval) if (a.position or 0) < (approval.position or 0))
    if any(other.status == "denied" for other in earlier):
        return "an earlier command of the same reply was denied"
    if run.finished_at != approval.decided_at:
        return "its run no longer needs it"
    if run.status != "cancelled":
        return "its run has ended"
    # A one-shot is also removed when its run is cancelled.
    by_hand = audit.latest(tx, run.task_id, ["cancelled"], approval.decided_at or tx.now)
    if removed and not (by_hand and by_hand.run_id == run.id):
        return "its task was removed"
    return "its run was cancelled"


def _effect(tx: Transaction, approval: Approval, run: StoredRun | None) -> str:
    if (words := kind_of(approval).unanswered) or run is None:
        return words
    ran = {
        (step.number, step.position): step
        for step in steps.of_run(tx, run.id)
        if step.kind not in ("reply", "note", "question") and step.status not in ("denied", "refused")
    }
    if own := ran.get((approval.step or 0, approval.position or 0)):
        return f"It ran without this approval ({permit_of(own)})."
    if ran:
        return f"This was not run. Its run did take {counted(len(ran), 'other step')}."
    goes_on = approval.why_withdrawn or run.status in ("queued", "running")
    return "This was not run." if goes_on else "Nothing was run."
