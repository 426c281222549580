"""Views over many tasks and days: what is coming, what happened, and what it costs."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, takewhile

from tareas.operations import tasks as task_operations
from tareas.operations.approvals import Briefing, briefing
from tareas.operations.context import Context
from tareas.operations.timing import coming_runs, jitter_of, schedule_of
from tareas.records import Approval, Day, Dollars, Record, RunStatus, Task
from tareas.schedules import Preview, preview
from tareas.store import approvals, daily_totals, history, processes, tasks
from tareas.store.lookup import Scope
from tareas.store.tasks import StoredTask

_HOUR = timedelta(hours=1)
_MONTH = timedelta(days=30)
_MOST_SLOTS = 300


class Spend(Record):
    """A task's use over the last 30 days. A cost is null when a price is unknown."""

    tokens: int
    cost: Dollars | None
    # Its recent runs' average, times the slots of the next 30 days. Null until a run has ended.
    monthly_tokens: int | None
    monthly_cost: Dollars | None


def upcoming(ctx: Context, *, limit: int) -> list[tuple[datetime, str]]:
    """The next time and the name of the tasks that run soonest."""
    ctx.require_person("see every task")
    with ctx.db.read() as tx:
        return [(task.next_run_at, task.name) for task in tasks.soonest(tx, limit) if task.next_run_at]


def _slots(task: StoredTask, until: datetime) -> list[datetime]:
    return list(islice(takewhile(lambda at: at <= until, coming_runs(task)), _MOST_SLOTS))


@dataclass(frozen=True)
class Lane:
    task: Task
    # The numbers of the cells in which it runs. An overdue run is in cell 0.
    cells: list[int]


@dataclass(frozen=True)
class Timeline:
    start: datetime
    lanes: list[Lane]
    # Further tasks run in the period.
    more: bool


def timeline(ctx: Context, *, limit: int, cell: timedelta, cells: int) -> Timeline:
    """When the soonest tasks run, to the nearest cell, so that a task due every second costs no more."""
    ctx.require_person("see every task")
    with ctx.db.read() as tx:
        soonest, now = tasks.soonest(tx, limit + 1), tx.now
    lanes = [Lane(task.public(blocked=False), _busy_cells(task, now, cell, cells)) for task in soonest]
    lanes = [lane for lane in lanes if lane.cells]
    return Timeline(now, lanes[:limit], len(lanes) > limit)


def _busy_cells(task: StoredTask, start: datetime, cell: timedelta, cells: int) -> list[int]:
    schedule = None if task.oneshot else schedule_of(task)
    offset, run_at = jitter_of(task.id, task.options.jitter), task.next_run_at
    busy = []
    while run_at and (number := max(0, (run_at - start) // cell)) < cells:
        busy.append(number)
        last_moment = start + cell * (number + 1) - timedelta.resolution
        slot = schedule.next_after(last_moment - offset) if schedule else None
        run_at = slot and slot + offset
    return busy


@dataclass(frozen=True)
class Waiting:
    briefings: list[Briefing]
    total: int


def waiting(ctx: Context, *, limit: int, task_id: str | None = None, run_id: str | None = None) -> Waiting:
    """The oldest pending approvals: of every task, of one task, or of one of its runs."""
    ctx.require_person("see approvals")
    with ctx.db.read() as tx:
        if task_id:
            found = [a for a in approvals.pending_of_task(tx, task_id) if run_id in (None, a.run_id)]
            total = len(found)
        else:
            found, total = approvals.pending(tx, limit=limit, cursor=None).items, approvals.count_pending(tx)
    oldest = sorted(found, key=lambda approval: approval.created_at)[:limit]
    return Waiting([briefing(ctx, approval.id) for approval in oldest], total)


@dataclass(frozen=True)
class Pulse:
    """What is cheap enough to know on every page. `now` is the database's time."""

    now: datetime
    pending_approvals: int
    beat: bool
    worker: bool


def pulse(ctx: Context) -> Pulse:
    with ctx.db.read() as tx:
        beat, worker = (bool(processes.alive(tx, role)) for role in ("beat", "worker"))
        return Pulse(tx.now, approvals.count_pending(tx), beat, worker)


def draft_preview(ctx: Context, schedule: str, *, timezone: str | None, task_id: str | None) -> Preview:
    """The next runs of a task that is being written or edited."""
    timezone = timezone or ctx.settings.timezone
    with ctx.db.read() as tx:
        task, now = task_operations.find(ctx, tx, task_id) if task_id else None, tx.now
    # Left as it is, "in 2h" keeps the time that it meant when it was written.
    unchanged = task and task.next_run_at and (task.schedule, task.timezone) == (schedule, timezone)
    if task and unchanged and (kept := schedule_of(task)):
        return Preview(kept.cron, kept.description, list(islice(coming_runs(task), 3)), (), timezone)
    return preview(schedule, timezone=timezone, after=now, count=3)


def task_exists(ctx: Context, task_id: str) -> bool:
    ctx.require_person("see every task")
    with ctx.db.read() as tx:
        return tasks.get(tx, task_id) is not None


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
        found = {day.day: day for day in daily_totals.since(tx, first, task_id)}
    names = [(first + timedelta(days=offset)).isoformat() for offset in range(count)]
    nothing = dict.fromkeys(Day.model_fields, 0)
    return [found.get(name) or Day.model_validate(nothing | {"day": name}) for name in names]


def spend(ctx: Context, reference: str) -> Spend:
    with ctx.db.read() as tx:
        task, now = task_operations.find(ctx, tx, reference), tx.now
        month = daily_totals.since(tx, (now - _MONTH).date(), task.id)
        latest = history.listing(tx, Scope(), task_id=task.id, status=None, limit=100, cursor=None).items
    sample = [run for run in latest if run.finished and run.started_at]
    costs = [run.cost for run in sample if run.cost is not None]
    count = _slots_in_a_month(task, now)
    return Spend(
        tokens=sum(day.tokens for day in month),
        cost=None if any(day.unpriced for day in month) else sum(day.cost for day in month),
        monthly_tokens=round(sum(run.tokens for run in sample) / len(sample) * count) if sample else None,
        monthly_cost=sum(costs) / len(sample) * count if sample and len(costs) == len(sample) else None,
    )


def _slots_in_a_month(task: StoredTask, now: datetime) -> float:
    slots, schedule = _slots(task, now + _MONTH), schedule_of(task)
    if schedule is None or len(slots) < _MOST_SLOTS:
        return len(slots)
    if not schedule.cron:
        return _MONTH / (slots[-1] - slots[0]) * (len(slots) - 1)
    # Cron has the same minutes in each of its hours, so counting hours is enough, and far quicker.
    hourly = max(bisect_left(slots, slot + _HOUR) - index for index, slot in enumerate(slots))
    hours, slot = 0, schedule.next_after(now)
    while slot and slot <= now + _MONTH:
        hours, slot = hours + 1, schedule.next_after(slot + _HOUR - timedelta(seconds=1))
    return hours * hourly
