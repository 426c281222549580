"""Limits on agents that depend on the caller, the time or the stored tasks.

`task.agent_rules` has the rest.
"""

from datetime import datetime, timedelta

from tareas.errors import ConflictError, ForbiddenError
from tareas.operations.context import Context
from tareas.operations.definitions.timing import duration
from tareas.operations.notices.notices import channels_of
from tareas.operations.permissions import Permission
from tareas.operations.runs import webhook_text
from tareas.schedules import Schedule
from tareas.store.approvals import grants
from tareas.store.engine.database import Transaction
from tareas.store.runs import backlog
from tareas.store.tasks import chains, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Definition
from tareas.text import quoted


def apply_to(ctx: Context) -> bool:
    return not ctx.actor.may(Permission.EXCEED_AGENT_RULES)


def check_interval(ctx: Context, definition: Definition, schedule: Schedule, now: datetime) -> None:
    shortest = ctx.settings.scheduler.agents.min_interval
    if ctx.actor.task_id and "scheduler" in definition.tools:
        # Such a task could otherwise loop by moving its own next run.
        first = schedule.next_after(now)
        if first and first - now < duration(shortest) - timedelta(seconds=1):
            raise ForbiddenError(f"A run may not make a task that has this tool fall due within {shortest}.")
    check_pace(ctx, definition, schedule, now, quoted(definition.schedule))


def check_pace(ctx: Context, definition: Definition, schedule: Schedule, now: datetime, what: str) -> None:
    shortest, gap = ctx.settings.scheduler.agents.min_interval, schedule.shortest_gap(now)
    if gap and gap < duration(shortest) and not definition.oneshot:
        raise ForbiddenError(f"{what} runs too often: an agent's task may run at most every {shortest}.")


def check_alerts(ctx: Context, task: StoredTask, new: Definition) -> None:
    """Refuse an agent's edit that would make a person less likely to hear that their task has failed."""
    if task.source == "agent":
        return
    old = task.options
    within = duration(old.expect_success_every) if old.expect_success_every else None
    weakened = {
        "notify": not {*channels_of(ctx, old)} <= {*channels_of(ctx, new)}
        or (new.notify == () != old.notify),
        "notify_on": (old.notify_on, new.notify_on) == ("always", "failure"),
        # A task that runs after a failure may be what alerts the person.
        "after": task.after
        and task.after_on != "success"
        and (new.after != task.after or new.after_on not in (task.after_on, "any")),
        "verify": old.verify and new.verify != old.verify,
        "pause_after_failures": old.pause_after_failures
        and not 0 < (new.pause_after_failures or 0) <= old.pause_after_failures,
        "expect_success_every": within
        and not (new.expect_success_every and duration(new.expect_success_every) <= within),
    }
    if name := next((name for name, weaker in weakened.items() if weaker), None):
        raise ForbiddenError(f"An agent may not weaken {name} of a task that a person made. Ask a person to.")


def check_start(ctx: Context, tx: Transaction, task: StoredTask) -> None:
    if ahead := backlog.first(tx, task.id):
        raise ConflictError(f"Run {ahead.id} of this task is still {ahead.status}. Wait for it to end.")
    shortest = ctx.settings.scheduler.agents.min_interval
    if ctx.actor.task_id and task.last_run_at and tx.now - task.last_run_at < duration(shortest):
        raise ForbiddenError(f"A run may start a task at most every {shortest}.")


def check_quota(ctx: Context, tx: Transaction, owner: str | None) -> None:
    quota = ctx.settings.scheduler.agents.max_tasks
    if tasks.count_by_agents(tx, owner) >= quota:
        raise ForbiddenError(f"Agents already have their quota of {quota} tasks. Delete one first.")


def pause_stops(ctx: Context, tx: Transaction, task: StoredTask) -> bool:
    """Whether the actor needs an approval to resume or run the task.

    An agent needs one if someone other than an agent paused the task, and the task or one of its followers
    can run commands without asking.
    """
    if not ctx.actor.agent or task.status != "paused" or task.paused_by_agent:
        return False
    return bool(
        task.pause_guarded
        or task.trusted
        or task.options.allow
        or grants.listing(tx, task_id=task.id, limit=1, cursor=None).items
        or chains.leads_to_trust(tx, task.id)
    )


def may_trust(ctx: Context, tx: Transaction, definition: Definition) -> bool:
    if ctx.actor.may(Permission.TRUST):
        return True
    if ctx.actor.task_id or not ctx.settings.scheduler.agents_may_trust:
        return False
    # The scheduling agent is shown the result that a person replies to.
    if webhook_text.has_reached_actor(ctx, tx):
        return False
    # Editing a person's task must not give an agent a shell that it could not have created.
    return ctx.settings.scheduler.agents.could_have_created(definition)
