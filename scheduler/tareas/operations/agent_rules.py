"""What an agent may put in a task."""

from datetime import datetime, timedelta
from pathlib import PurePosixPath
from posixpath import normpath
from typing import Any

from tareas.errors import ForbiddenError
from tareas.operations.context import Context
from tareas.operations.timing import duration
from tareas.schedules import Schedule
from tareas.store import tasks
from tareas.store.database import Transaction
from tareas.store.tasks import StoredTask
from tareas.task.definition import Definition, Options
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
    return limits | {"sandbox": rules.sandbox or bool(parent and parent.options.sandbox)}


def check_options(ctx: Context, before: Options, after: Definition) -> None:
    if fault := _overreach(ctx, before, after):
        raise ForbiddenError(f"An agent may not {fault}. {_WAY_OUT}")


def check_edit(ctx: Context, task_id: str, before: Definition, after: Definition) -> None:
    check_options(ctx, before, after)
    rules = ctx.settings.scheduler.agents
    # Such a server can have tools that need no approval, and a new prompt would command them.
    servers = sorted({*after.tools} - {"scheduler", *rules.tools})
    if servers and (after.prompt, after.name) != (before.prompt, before.name):
        raise ForbiddenError(
            f"An agent may not rewrite a task that has the tools of {quoted(servers[0])}. Ask a person to."
        )
    raised = [name for name in _LIMITS if _size(getattr(after, name)) > _size(getattr(before, name))]
    if raised and task_id == ctx.actor.task_id:
        raise ForbiddenError(f"A run may not raise its own task's {raised[0]}. Ask a person to.")


def _overreach(ctx: Context, before: Options, after: Definition) -> str | None:
    rules = ctx.settings.scheduler.agents
    allowed = {
        "env": set(after.env) <= {*before.env, *rules.env},
        "tools": set(after.tools) <= {*before.tools, *rules.tools},
        "workdir": root_of(after.workdir, rules.workdirs) is not None,
        "queue": after.queue in rules.queues,
        "model": after.model in rules.models,
        "fallback_models": set(after.fallback_models or ())
        <= {*(before.fallback_models or ()), *rules.models},
        "sandbox": after.sandbox and rules.sandbox,
    }
    for name, fine in allowed.items():
        if not fine and getattr(after, name) != getattr(before, name):
            return f"set {name} to that value"
    for name in _LIMITS:
        ceiling = max(getattr(rules, name), getattr(before, name), key=_size)
        if _size(getattr(after, name)) > _size(ceiling):
            return f"raise {name} above {ceiling}"
    return None


def root_of(folder: str | None, roots: tuple[str, ...]) -> str | None:
    """The outermost root that a folder is under, going by its spelling. Only a worker can follow links."""
    if folder is None or ".." in PurePosixPath(folder).parts:
        return None
    return min((r for r in roots if PurePosixPath(normpath(folder)).is_relative_to(r)), key=len, default=None)


def check_interval(ctx: Context, definition: Definition, schedule: Schedule, now: datetime) -> None:
    shortest = ctx.settings.scheduler.agents.min_interval
    gap = schedule.shortest_gap(now)
    if ctx.actor.task_id and "scheduler" in definition.tools:
        # Such a task could otherwise loop by moving its own next run.
        first = schedule.next_after(now)
        if first and first - now < duration(shortest) - timedelta(seconds=1):
            raise ForbiddenError(f"A run may not make a task that has this tool fall due within {shortest}.")
    if gap and gap < duration(shortest) and not definition.oneshot:
        raise ForbiddenError(
            f"{quoted(definition.schedule)} runs too often: an agent's task may run at most every {shortest}."
        )


def check_quota(ctx: Context, tx: Transaction, owner: str | None) -> None:
    quota = ctx.settings.scheduler.agents.max_tasks
    if tasks.count_by_agents(tx, owner) >= quota:
        raise ForbiddenError(f"Agents already have their quota of {quota} tasks. Delete one first.")


def may_trust(ctx: Context, definition: Definition) -> bool:
    if not ctx.actor.agent:
        return True
    if ctx.actor.task_id or not ctx.settings.scheduler.agents_may_trust:
        return False
    # Editing a person's task must not give an agent a shell that it could not have created.
    start = Options(**starting_options(ctx, None), model=definition.model)
    if definition.sandbox:
        start = start.model_copy(update={"sandbox": True})
    return _overreach(ctx, start, definition) is None
