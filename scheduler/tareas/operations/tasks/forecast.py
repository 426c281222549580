"""When tasks will run: the soonest, and a timeline."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile

from tareas.operations.context import Context
from tareas.operations.definitions.timing import (
    MOST_RUNS_COUNTED,
    coming_runs,
    jitter_of,
    runs_left,
    schedule_of,
)
from tareas.operations.permissions import Permission
from tareas.records import Task
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask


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
    lanes = []
    # Tasks that are due together mostly have one schedule.
    drawn: dict[tuple[object, ...], list[int]] = {}
    for task in soonest:
        own = task.id if task.options.jitter or task.options.max_runs else None
        key = (task.rule, task.timezone, task.oneshot, task.options_json, task.next_run_at, own)
        if key not in drawn:
            drawn[key] = _busy_cells(task, now, cell, cells)
        lanes.append(Lane(task.public(blocked=False), drawn[key]))
    lanes = [lane for lane in lanes if lane.cells]
    return Timeline(now, lanes[:limit], len(lanes) > limit)


def _busy_cells(task: StoredTask, start: datetime, cell: timedelta, cells: int) -> list[int]:
    schedule = schedule_of(task)
    offset, run_at = jitter_of(task.id, task.options.jitter), task.next_run_at
    busy, left = [], runs_left(task)
    if left is not None and left <= MOST_RUNS_COUNTED:
        numbers = (max(0, (at - start) // cell) for at in coming_runs(task))
        return sorted({*takewhile(lambda number: number < cells, numbers)})
    while run_at and (number := max(0, (run_at - start) // cell)) < cells:
        busy.append(number)
        last_moment = start + cell * (number + 1) - timedelta.resolution
        slot = schedule.next_after(last_moment - offset) if schedule else None
        run_at = slot and slot + offset
    return busy
