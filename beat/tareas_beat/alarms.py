"""Acts on what has waited too long: approvals, and tasks without a success."""

from tareas.logs import Trouble
from tareas.operations import health
from tareas.operations.approvals import remind_or_expire
from tareas.operations.context import Context
from tareas.store import approvals, tasks
from tareas_beat.batches import BATCH, each


def remind_and_expire(ctx: Context, trouble: Trouble) -> bool:
    """All of them, since each may block a slot that is about to fire."""
    done = 0
    while True:
        with ctx.db.read() as tx:
            alarmed = approvals.alarmed(tx, BATCH)
        handled = len(each(ctx, remind_or_expire, alarmed, trouble))
        done += handled
        if len(alarmed) < BATCH or not handled:
            return bool(done)


def alert_overdue(ctx: Context, trouble: Trouble) -> bool:
    with ctx.db.read() as tx:
        overdue = tasks.overdue_ids(tx, BATCH)
    return bool(each(ctx, health.alert_if_overdue, overdue, trouble))
