"""Finds which slot a due task fires for, how late it is, and the slot that follows."""

from datetime import datetime, timedelta

from tareas.operations.definitions.timing import duration, jitter_of, too_late
from tareas.operations.runs.starting import Trigger
from tareas.schedules import load, zone_named
from tareas.store.runs.firing import DueTask
from tareas.task.definition import Options

LATE_AFTER = timedelta(seconds=2)
# No beat is exactly on time, so even `catch_up = "0s"` allows this much.
_SHORTEST_WINDOW = timedelta(seconds=1)


def due_slot(task: DueTask, options: Options, now: datetime) -> Trigger:
    """The task's latest slot, which stands for all that were missed before it."""
    if task.next_run_at is None:
        raise ValueError("its next run is not a time")
    due_at, missed_from, next_run_at = task.next_run_at, None, None
    if not task.oneshot:
        schedule = options.calendar().apply(load(task.rule, task.timezone), zone_named(task.timezone))
        offset = jitter_of(task.id, options.jitter)
        following = schedule.next_after(due_at - offset)
        if following and following + offset <= now:
            latest = schedule.last_until(now - offset) or following
            due_at, missed_from, following = latest + offset, due_at, schedule.next_after(latest)
        next_run_at = following and following + offset
    lateness, refusal = now - due_at, None
    if options.catch_up and lateness > max(duration(options.catch_up), _SHORTEST_WINDOW):
        refusal = too_late(lateness, options.catch_up)
    late = bool(missed_from) or lateness > LATE_AFTER
    return Trigger(due_at, late=late, missed_from=missed_from, next_run_at=next_run_at, too_late=refusal)
