"""Acts on what has waited too long: approvals, and tasks without a success."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from tareas.errors import UnavailableError
from tareas.logs import Trouble
from tareas.operations import health
from tareas.operations.approvals import remind_or_expire
from tareas.operations.context import Context
from tareas.store import approvals, tasks

Item = TypeVar("Item")

_BATCH = 500


def remind_and_expire(ctx: Context, trouble: Trouble) -> bool:
    """All of them, since each may block a slot that is about to fire."""
    done = 0
    while True:
        with ctx.db.read() as tx:
            alarmed = approvals.alarmed(tx, _BATCH)
        handled = _each(ctx, remind_or_expire, alarmed, trouble)
        done += handled
        if len(alarmed) < _BATCH or not handled:
            return bool(done)


def alert_overdue(ctx: Context, trouble: Trouble) -> bool:
    with ctx.db.read() as tx:
        overdue = tasks.overdue_ids(tx, _BATCH)
    return bool(_each(ctx, health.alert_if_overdue, overdue, trouble))


def _each(ctx: Context, act: Callable[[Context, Item], None], items: Iterable[Item], trouble: Trouble) -> int:
    done = 0
    for item in items:
        try:
            act(ctx, item)
            done += 1
        except UnavailableError:
            raise
        except Exception as error:
            trouble.report(error)
    return done
