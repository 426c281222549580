"""Puts a definition into a task's row. The config file and every interface come through here."""

import uuid
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from tareas.errors import ConfigTaskError, ScheduleError
from tareas.operations.approvals import approval_requests
from tareas.operations.context import Context
from tareas.operations.definitions import agent_rules, edits
from tareas.operations.definitions.timing import duration, first_run, jitter_of, on_calendar
from tareas.schedules import OnCalendar, PastError, Schedule, load, parse, zone_named
from tareas.schedules.holidays import weekend_in
from tareas.store.approvals import grants
from tareas.store.engine.database import Transaction
from tareas.store.runs import backlog, runs, snapshots
from tareas.store.tasks import chains, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Definition, grant_scope
from tareas.text import counted, quoted


def read_schedule(definition: Definition, now: datetime) -> Schedule:
    return parse(definition.schedule, zone_named(definition.timezone or "UTC"), now, definition.calendar())


def without_implied_oneshot(definition: Definition) -> dict[str, Any]:
    """The definition for a person to edit, without a `oneshot` that a schedule such as "in 2h" implied.

    Otherwise the task would stay a one-shot after the person gave it a recurring schedule.
    """
    written = definition.written()
    if definition.oneshot and _runs_once(definition):
        del written["oneshot"]
    return written


def _runs_once(definition: Definition) -> bool:
    try:
        return parse(definition.schedule, zone_named(definition.timezone or "UTC"), datetime.now(UTC)).once
    except ScheduleError as error:
        return isinstance(error, PastError)


def refuse_if_never_due(schedule: Schedule, now: datetime) -> None:
    if isinstance(schedule, OnCalendar) and not (schedule.manual or schedule.next_after(now)):
        raise ScheduleError(f"The task would never run: {schedule.why_ended()}.")


def new_row(
    definition: Definition, schedule: Schedule, now: datetime, task_id: str | None = None
) -> dict[str, Any]:
    task_id = task_id or str(uuid.uuid4())
    return _written(definition, schedule) | {
        "id": task_id,
        "status": "active",
        "created_at": now,
        "anchored_at": now,
        "next_run_at": first_run(schedule, task_id, definition.jitter, now),
        "overdue_at": _first_overdue_at(definition, now),
    }


def as_paused(row: dict[str, Any], now: datetime) -> dict[str, Any]:
    """For a new row."""
    paused = {"status": "paused", "paused_at": now, "paused_run_at": row["next_run_at"]}
    return row | paused | {"next_run_at": None}


def overdue_at(expect_success_every: str | None, healthy_at: datetime) -> datetime | None:
    return healthy_at + duration(expect_success_every) if expect_success_every else None


def _first_overdue_at(definition: Definition, now: datetime) -> datetime | None:
    start = definition.calendar().start(zone_named(definition.timezone or "UTC"))
    return overdue_at(definition.expect_success_every, max(now, start or now))


def _written(definition: Definition, schedule: Schedule) -> dict[str, Any]:
    return {
        "name": definition.name,
        "schedule": definition.schedule,
        "prompt": definition.prompt,
        "timezone": definition.timezone,
        "trusted": definition.trusted,
        "oneshot": definition.oneshot or schedule.once,
        "after": definition.after,
        "after_on": definition.after_on,
        "options_json": definition.stored_options(),
        "digest": definition.digest(),
        "rule": schedule.dump(),
        "cron": schedule.cron,
    }


def redefine(
    ctx: Context,
    tx: Transaction,
    task: StoredTask,
    new: Definition,
    *,
    drop_grants: bool,
    afresh: bool = False,
    link: Mapping[str, Any] | None = None,
) -> int:
    """Change a locked task, and count the grants that end. The rest stays, the next run included.

    `link` is what `chains.resolve` gave. A caller that may change the name has called `chains.lock`.
    """
    old = task.definition()
    schedule, timing = _retime(tx, task, new, afresh)
    if new.calendar() != old.calendar() and agent_rules.apply_to(ctx):
        # A calendar can move the next slot, or revive a schedule that an agent could not have written.
        agent_rules.check_interval(ctx, new, schedule, tx.now)
    if task.ended or (new.expect_success_every, new.starts) != (old.expect_success_every, old.starts):
        timing["overdue_at"] = _first_overdue_at(new, tx.now)
    if not new.max_runs:
        timing |= {"counted_runs": 0, "counted_slot": None}
    if agent_rules.pause_stops(ctx, tx, task):
        # An agent's edit drops trust, rules and grants. Without this mark, the agent could then resume the
        # task unasked.
        timing["pause_guarded"] = True
    if new.queue != old.queue:
        # Choosing a queue is how a task is moved to another host.
        timing["host"] = None
    by_agent = task.edited_by_agent or ctx.actor.agent
    tasks.change(tx, task.id, **_written(new, schedule), **timing, **(link or {}), edited_by_agent=by_agent)
    if new.name != old.name:
        chains.rename(tx, task.id, new.name)
    tx.wake_beat()

    before, after = old.written(), new.written()
    changed = [name for name in Definition.model_fields if before.get(name) != after.get(name)]
    edits.record(ctx, tx, task.id, old, new, changed or ["after" if link else "schedule"])
    if new.queue != old.queue:
        backlog.move_to_queue(tx, task.id, new.queue)
    if old.only_if_changed and not new.only_if_changed:
        snapshots.forget_baseline(tx, task.id)
    if old.trusted and not new.trusted:
        # Its unfinished runs stay untrusted, even if the task is trusted again after further edits.
        runs.distrust(tx, task.id)
    if old.trusted != new.trusted:
        ctx.audit(tx, "trusted" if new.trusted else "untrusted", task.id, new.name)
    scope = grant_scope(new.prompt, new)
    dropped = grants.remove_all(tx, task.id) if drop_grants or scope != grant_scope(new.prompt, old) else 0
    if new.prompt != old.prompt:
        grants.move_to_scope(tx, task.id, grant_scope(old.prompt, old), scope)
    if dropped:
        ctx.audit(tx, "revoked", task.id, new.name, f"{counted(dropped, 'grant')}, because the task changed")
    approval_requests.withdraw(tx, task.id)
    approval_requests.note_edit(tx, task.id)
    approval_requests.retime(tx, task.id)
    return dropped


def _retime(
    tx: Transaction, task: StoredTask, new: Definition, afresh: bool
) -> tuple[Schedule, dict[str, Any]]:
    column, now = "paused_run_at" if task.status == "paused" else "next_run_at", tx.now
    rewritten = afresh or not same_words(new.schedule, task.schedule)
    # An interval counts from `starts`, and business days follow the weekend of the country in `holidays`.
    old = task.options
    moved = new.starts != old.starts or weekend_in(new.holidays, now.year) != weekend_in(
        old.holidays, now.year
    )
    reread = rewritten or (moved and not load(task.rule, task.timezone).once)
    if reread:
        schedule = read_schedule(new, now)
    elif new.timezone != task.timezone:
        schedule = _in_new_zone(task, new)
    else:
        schedule = load(task.rule, task.timezone)
    schedule = on_calendar(schedule, task, new.calendar(), new.timezone or task.timezone)
    if reread and (schedule.dump() != task.rule or new.timezone != task.timezone):
        return schedule, {"anchored_at": now, column: first_run(schedule, task.id, new.jitter, now)}

    if task.coming_run_at is None:
        # A one-shot that has fired goes on only if it is made recurring.
        fired = task.oneshot and (new.oneshot or schedule.once) and backlog.first(tx, task.id)
        slot = None if fired else schedule.next_after(max(now, task.counted_slot or now))
    elif new.timezone != task.timezone:
        return schedule, {column: first_run(schedule, task.id, new.jitter, now)}
    else:
        slot = task.coming_run_at - jitter_of(task.id, task.options.jitter)
        if new.calendar() != task.options.calendar():
            # A slot that is overdue stays owed, if the new calendar allows it.
            since = min(now, slot - timedelta.resolution)
            allowed = schedule.next_after(max(since, task.counted_slot or since))
            slot = allowed or (schedule.last_until(now) if schedule.once else None)
    return schedule, {column: slot and slot + jitter_of(task.id, new.jitter)}


def _in_new_zone(task: StoredTask, new: Definition) -> Schedule:
    # Read against the original moment, so that "in 2h" and "every 45m" keep their anchor.
    try:
        return read_schedule(new, task.anchored_at)
    except PastError:
        return load(task.rule, new.timezone or task.timezone)


def same_words(schedule: str, other: str) -> bool:
    return schedule.lower().split() == other.lower().split()


def refuse_if_from_config(task: StoredTask, verb: str) -> None:
    if task.config_path:
        raise ConfigTaskError(
            f"Task {quoted(task.name)} comes from {task.config_path}. {verb} it there and run `tareas sync`. "
            "It can be paused from anywhere."
        )
