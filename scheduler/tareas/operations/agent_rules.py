"""What an agent may put in a task."""

from datetime import datetime
from pathlib import PurePosixPath
from posixpath import normpath
from typing import Any

from tareas.definition import Definition, Options
from tareas.errors import ForbiddenError
from tareas.operations.context import Context
from tareas.operations.timing import duration
from tareas.schedules import Schedule
from tareas.store import tasks
from tareas.store.database import Transaction
from tareas.store.tasks import StoredTask
from tareas.text import quoted

_LIMITS = ("timeout", "approval_timeout", "max_steps", "max_tokens", "max_daily_tokens", "max_daily_cost")
_WAY_OUT = "Leave it out, or ask a person to set it or to allow it under [scheduler.agents]."


def _size(limit: str | float) -> float:
    return duration(limit).total_seconds() if isinstance(limit, str) else limit


def starting_options(ctx: Context, parent: StoredTask | None) -> dict[str, Any]:
    """The options that an agent's new task has before it asks for any."""
    rules = ctx.settings.scheduler.agents
    limits = {
        name: min(getattr(rules, name), Options.model_fields[name].default, key=_size) for name in _LIMITS
    }
    # Otherwise a sandboxed run could leave its sandbox by scheduling a task.
    return limits | {"sandbox": rules.sandbox or bool(parent and parent.settings.sandbox)}


def check_options(ctx: Context, before: Options, after: Definition) -> None:
    rules = ctx.settings.scheduler.agents
    allowed = {
        "env": set(after.env) <= {*before.env, *rules.env},
        "tools": set(after.tools) <= {*before.tools, *rules.tools},
        "workdir": _inside(after.workdir, rules.workdirs),
        "queue": after.queue in rules.queues,
        "model": after.model in rules.models,
        "sandbox": after.sandbox and rules.sandbox,
    }
    for name, fine in allowed.items():
        if not fine and getattr(after, name) != getattr(before, name):
            raise ForbiddenError(f"An agent may not set {name} to that value. {_WAY_OUT}")
    for name in _LIMITS:
        ceiling = max(getattr(rules, name), getattr(before, name), key=_size)
        if _size(getattr(after, name)) > _size(ceiling):
            raise ForbiddenError(f"An agent may not raise {name} above {ceiling}. {_WAY_OUT}")


def _inside(folder: str | None, roots: tuple[str, ...]) -> bool:
    if folder is None or ".." in PurePosixPath(folder).parts:
        return False
    return any(PurePosixPath(normpath(folder)).is_relative_to(root) for root in roots)


def check_interval(ctx: Context, definition: Definition, schedule: Schedule, now: datetime) -> None:
    shortest = ctx.settings.scheduler.agents.min_interval
    gap = schedule.shortest_gap(now)
    if gap and gap < duration(shortest) and not definition.oneshot:
        raise ForbiddenError(
            f"{quoted(definition.schedule)} runs too often: an agent's task may run at most every {shortest}."
        )


def check_quota(ctx: Context, tx: Transaction, owner: str | None) -> None:
    quota = ctx.settings.scheduler.agents.max_tasks
    if tasks.count_by_agents(tx, owner) >= quota:
        raise ForbiddenError(f"Agents already have their quota of {quota} tasks. Delete one first.")


def may_trust(ctx: Context) -> bool:
    return not ctx.actor.agent or (ctx.settings.scheduler.agents_may_trust and ctx.actor.task_id is None)
