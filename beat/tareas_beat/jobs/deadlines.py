"""Acts on what has waited too long: approvals, and tasks without a success."""

from tareas.operations.approvals.approval_deadlines import remind_or_expire
from tareas.operations.context import Context
from tareas.operations.notices import alert_policy
from tareas.service.logs import ErrorLog
from tareas.store.approvals import approvals
from tareas.store.tasks import tasks
from tareas_beat.jobs.batches import BATCH, apply_to_each


def remind_and_expire(ctx: Context, errors: ErrorLog) -> bool:
    """All of them, since each may block a slot that is about to fire."""
    done = 0
    while True:
        with ctx.db.read() as tx:
            due = approvals.due(tx, BATCH)
        handled = len(apply_to_each(ctx, remind_or_expire, due, errors))
        done += handled
        if len(due) < BATCH or not handled:
            return bool(done)


def alert_overdue(ctx: Context, errors: ErrorLog) -> bool:
    with ctx.db.read() as tx:
        overdue = tasks.overdue_ids(tx, BATCH)
    return bool(apply_to_each(ctx, alert_policy.alert_if_overdue, overdue, errors))
