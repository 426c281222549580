"""When a stored task runs: its schedule, within its calendar, shifted by its jitter."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from datetime import datetime, timedelta
from functools import lru_cache

from tareas.errors import ScheduleError
from tareas.schedules import (
    Calendar,
    OnCalendar,
    Schedule,
    format_duration,
    load,
    parse,
    parse_duration,
    zone_named,
)
from tareas.store.tasks.tasks import StoredTask

# A forecast counts runs one by one, so it does not look for a `max_runs` that is further away.
MOST_RUNS_COUNTED = 2000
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
        return on_calendar(load(task.rule, task.timezone), task, task.options.calendar(), task.timezone)
    except ScheduleError:
        return None


def on_calendar(schedule: Schedule, task: StoredTask, calendar: Calendar, zone: str) -> Schedule:
    used_up = calendar.max_runs and task.counted_runs >= calendar.max_runs
    return calendar.apply(schedule, zone_named(zone), used_up_at=task.counted_slot if used_up else None)


def explained(task: StoredTask) -> Schedule | None:
    """`schedule_of` for showing: with the language and warnings of its text, and why it has ended."""
    if (schedule := copy(schedule_of(task))) is None:
        return None
    with suppress(ScheduleError):
        written = parse(task.schedule, zone_named(task.timezone), task.anchored_at, task.options.calendar())
        schedule.language = written.language
        # A later release may read the text in another way, and the stored reading is the one that runs.
        if written.dump() == task.rule and not task.ended:
            schedule.warnings = written.warnings
    if task.ended and isinstance(schedule, OnCalendar):
        schedule.warnings += (f"The task has ended: {schedule.why_ended()}. Edit that to let it go on.",)
    return schedule


def runs_left(task: StoredTask) -> int | None:
    """None if there is no limit."""
    limit = task.options.max_runs
    return 1 if task.oneshot else limit and max(limit - task.counted_runs, 0)


def first_run(schedule: Schedule, task_id: str, jitter: str | None, now: datetime) -> datetime | None:
    slot = schedule.next_after(now) or (schedule.last_until(now) if schedule.once else None)
    return slot and slot + jitter_of(task_id, jitter)


def coming_runs(task: StoredTask) -> Iterator[datetime]:
    """Its next run times, starting with one that may be overdue. Nothing while it is paused."""
    schedule, offset, run_at = schedule_of(task), jitter_of(task.id, task.options.jitter), task.next_run_at
    left, given = runs_left(task), 0
    while run_at:
        yield run_at
        given += 1
        slot = schedule.next_after(run_at - offset) if schedule and given != left else None
        run_at = slot and slot + offset


def too_late(lateness: timedelta, catch_up: str) -> str:
    late_by = format_duration(timedelta(seconds=round(lateness.total_seconds())))
    return f"Too late: it was due {late_by} earlier, and catch_up is {catch_up}."
