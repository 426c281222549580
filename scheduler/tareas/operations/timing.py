"""When a stored task runs: its schedule, shifted by its jitter."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache

from tareas.errors import ScheduleError
from tareas.schedules import Schedule, format_duration, load, parse_duration
from tareas.store.tasks import StoredTask

_NONE = timedelta(0)


@lru_cache(maxsize=256)
def duration(text: str) -> timedelta:
    return parse_duration(text)


def jitter_of(task_id: str, jitter: str | None) -> timedelta:
    """The same delay for every slot of a task, so that its runs stay evenly spaced."""
    if not jitter:
        return _NONE
    share = int.from_bytes(hashlib.sha256(task_id.encode()).digest()[:4]) / 2**32
    return timedelta(milliseconds=int(duration(jitter).total_seconds() * 1000 * share))


def schedule_of(task: StoredTask) -> Schedule | None:
    """None if the stored schedule is damaged."""
    try:
        return load(task.rule, task.timezone)
    except ScheduleError:
        return None


def first_run(schedule: Schedule, task_id: str, jitter: str | None, now: datetime) -> datetime | None:
    slot = schedule.next_after(now) or (schedule.last_until(now) if schedule.once else None)
    return slot and slot + jitter_of(task_id, jitter)


def coming_runs(task: StoredTask) -> Iterator[datetime]:
    """Its next run times, starting with one that may be overdue. Nothing while it is paused."""
    schedule, offset, run_at = schedule_of(task), jitter_of(task.id, task.options.jitter), task.next_run_at
    while run_at:
        yield run_at
        slot = schedule.next_after(run_at - offset) if schedule and not task.oneshot else None
        run_at = slot and slot + offset


def too_late(lateness: timedelta, catch_up: str) -> str:
    late_by = format_duration(timedelta(seconds=round(lateness.total_seconds())))
    return f"Too late: it was due {late_by} earlier, and catch_up is {catch_up}."
