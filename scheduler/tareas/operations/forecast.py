"""When tasks will run: the soonest, a timeline, and a preview of one being edited."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from tareas.operations import tasks as task_operations
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.timing import coming_runs, jitter_of, schedule_of
from tareas.records import Task
from tareas.schedules import Preview, preview
from tareas.store import tasks
from tareas.store.tasks import StoredTask


def upcoming(ctx: Context, *, limit: int) -> list[tuple[datetime, str]]:
    """The next time and the name of the tasks that run soonest."""
    ctx.require(Permission.SEE_ALL_TASKS)
    with ctx.db.read() as tx:
        return [(task.next_run_at, task.name) for task in tasks.soonest(tx, limit) if task.next_run_at]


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
    ctx.require(Permission.SEE_ALL_TASKS)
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
