"""Views over many tasks and days: what is coming, what happened, and what it costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile

from tareas.operations import tasks as task_operations
from tareas.operations.context import Context
from tareas.operations.timing import coming_runs
from tareas.records import Approval, Day, Record, RunStatus, Task
from tareas.store import approvals, days, history, tasks
from tareas.store.lookup import Scope
from tareas.store.tasks import StoredTask

_MONTH = timedelta(days=30)
_MOST_SLOTS = 300


class Spend(Record):
    """A task's use over the last 30 days. A cost is null when a price is unknown."""

    tokens: int
    cost: float | None
    # Its recent runs' average, times the slots of the next 30 days. Null until a run has ended.
    monthly_tokens: int | None
    monthly_cost: float | None


@dataclass(frozen=True)
class Upcoming:
    task: Task
    times: list[datetime]
    # It runs more often in the period than `times` shows.
    more: bool


def upcoming(ctx: Context, *, limit: int, within: timedelta | None = None) -> list[Upcoming]:
    """The tasks that run soonest, each with its next time, or with its times `within` a period."""
    ctx.require_person("see every task")
    with ctx.db.read() as tx:
        soonest, now = tasks.soonest(tx, limit), tx.now
    found = []
    for task in soonest:
        times = _slots(task, now + within) if within else list(islice(coming_runs(task), 1))
        if times:
            found.append(Upcoming(task.public(blocked=False), times, len(times) == _MOST_SLOTS))
    return found


def _slots(task: StoredTask, until: datetime) -> list[datetime]:
    return list(islice(takewhile(lambda at: at <= until, coming_runs(task)), _MOST_SLOTS))


def recent_outcomes(ctx: Context, task_ids: Sequence[str], *, each: int) -> dict[str, list[RunStatus]]:
    """For up to 200 tasks, the statuses of their last runs, oldest first."""
    ctx.require_person("see every task")
    with ctx.db.read() as tx:
        return history.recent_statuses(tx, task_ids[:200], each)


def newest_approvals(ctx: Context, *, limit: int) -> list[Approval]:
    ctx.require_person("see approvals")
    with ctx.db.read() as tx:
        return approvals.newest_pending(tx, limit)


def pending_count(ctx: Context) -> int:
    with ctx.db.read() as tx:
        return approvals.count_pending(tx)


def daily(ctx: Context, *, count: int, task_id: str | None = None) -> list[Day]:
    """The last `count` UTC days, oldest first, empty ones included."""
    ctx.require_person("see the installation's spend")
    with ctx.db.read() as tx:
        first = tx.now.date() - timedelta(days=count - 1)
        found = {day.day: day for day in days.since(tx, first, task_id)}
    names = [(first + timedelta(days=offset)).isoformat() for offset in range(count)]
    nothing = dict.fromkeys(Day.model_fields, 0)
    return [found.get(name) or Day.model_validate(nothing | {"day": name}) for name in names]


def spend(ctx: Context, reference: str) -> Spend:
    with ctx.db.read() as tx:
        task, now = task_operations.find(ctx, tx, reference), tx.now
        month = days.since(tx, (now - _MONTH).date(), task.id)
        latest = history.listing(tx, Scope(), task_id=task.id, status=None, limit=100, cursor=None).items
    sample = [run for run in latest if run.finished and run.started_at]
    costs = [run.cost for run in sample if run.cost is not None]
    slots = _slots(task, now + _MONTH)
    count = len(slots) if len(slots) < _MOST_SLOTS else _MONTH / (slots[-1] - slots[0]) * (len(slots) - 1)
    return Spend(
        tokens=sum(day.tokens for day in month),
        cost=None if any(day.unpriced for day in month) else sum(day.cost for day in month),
        monthly_tokens=round(sum(run.tokens for run in sample) / len(sample) * count) if sample else None,
        monthly_cost=sum(costs) / len(sample) * count if sample and len(costs) == len(sample) else None,
    )
