"""Decides what becomes of a due task's slot."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from tareas.operations.timing import duration, jitter_of, too_late
from tareas.schedules import load
from tareas.store.firing import DueTask, Unfinished
from tareas.task.definition import Options

LATE_AFTER = timedelta(seconds=2)
# No beat is exactly on time, so even `catch_up = "0s"` allows this much.
_SHORTEST_WINDOW = timedelta(seconds=1)
_STATES = {"queued": "is still queued", "running": "is still running", "waiting": "is waiting for approval"}


class Slot(NamedTuple):
    due_at: datetime
    missed_from: datetime | None
    next_run_at: datetime | None
    late: bool
    too_late: str | None


def due_slot(task: DueTask, options: Options, now: datetime) -> Slot:
    """The task's latest slot, which stands for all that were missed before it."""
    if task.next_run_at is None:
        raise ValueError("its next run is not a time")
    due_at, missed_from, next_run_at = task.next_run_at, None, None
    if not task.oneshot:
        schedule, offset = load(task.rule, task.timezone), jitter_of(task.id, options.jitter)
        following = schedule.next_after(due_at - offset)
        if following and following + offset <= now:
            latest = schedule.last_until(now - offset) or following
            due_at, missed_from, following = latest + offset, due_at, schedule.next_after(latest)
        next_run_at = following and following + offset
    lateness, refusal = now - due_at, None
    if options.catch_up and lateness > max(duration(options.catch_up), _SHORTEST_WINDOW):
        refusal = too_late(lateness, options.catch_up)
    return Slot(due_at, missed_from, next_run_at, bool(missed_from) or lateness > LATE_AFTER, refusal)


def behind(task: DueTask, options: Options, slot: Slot, others: Sequence[Unfinished]) -> tuple[bool, str]:
    """Whether a slot waits for the task's unfinished runs rather than being skipped, and the reason."""
    ahead = next((run for run in others if not run.held), others[0])
    state = f"run {ahead.id[:8]} {_STATES[ahead.status]}"
    one_is_held = any(run.held for run in others)
    # A catch-up is owed whatever the overlap rule says, and a one-shot has no other slot.
    if task.oneshot or (not one_is_held and (options.overlap == "queue" or slot.late)):
        return True, f"Waiting for its turn: {state}."
    return False, f"Overlap: {state}{', with another in line' if one_is_held else ''}."
