"""Views of the approvals that wait for an answer."""

from dataclasses import dataclass

from tareas.operations.approvals.request_details import RequestDetails, details_of
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.records import Approval
from tareas.store.approvals import approvals

# One more than a list shows of each, so that it can say when there are more.
_STEPS = 5


@dataclass(frozen=True)
class Waiting:
    details: list[RequestDetails]
    total: int


def waiting(ctx: Context, *, limit: int, task_id: str | None = None, run_id: str | None = None) -> Waiting:
    """The oldest pending approvals: of every task, of one task, or of one of its runs."""
    ctx.require(Permission.SEE_APPROVALS)
    with ctx.db.read() as tx:
        if task_id:
            found = [a for a in approvals.pending_of_task(tx, task_id) if run_id in (None, a.run_id)]
            total = len(found)
        else:
            found, total = approvals.pending(tx, limit=limit, cursor=None).items, approvals.count_pending(tx)
        oldest = sorted(found, key=lambda approval: approval.created_at)[:limit]
        return Waiting(details_of(tx, oldest, last_steps=_STEPS), total)


def newest(ctx: Context, *, limit: int) -> list[Approval]:
    ctx.require(Permission.SEE_APPROVALS)
    with ctx.db.read() as tx:
        return approvals.newest_pending(tx, limit)


def count(ctx: Context) -> int:
    with ctx.db.read() as tx:
        return approvals.count_pending(tx)
