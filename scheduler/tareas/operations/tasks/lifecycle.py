"""Pausing, resuming and deleting a task."""

from tareas.operations.approvals import approval_requests
from tareas.operations.context import Context
from tareas.operations.definitions import agent_rules, definitions, pausing
from tareas.operations.notices import notices
from tareas.operations.permissions import Permission
from tareas.operations.runs import endings
from tareas.operations.tasks.finding import lock, public
from tareas.records import Task
from tareas.text import short


def pause(ctx: Context, reference: str) -> Task:
    ctx.require(Permission.OPERATE)
    with ctx.db.write() as tx:
        task = lock(ctx, tx, reference)
        if task.status == "active":
            notices.changed_by_agent(ctx, tx, task, "paused")
        pausing.pause(ctx, tx, task, by_agent=ctx.actor.agent)
        return public(ctx, tx, task.id)


def resume(ctx: Context, reference: str) -> Task:
    ctx.require(Permission.OPERATE)
    with ctx.db.write() as tx:
        task = lock(ctx, tx, reference)
        if not agent_rules.pause_stops(ctx, tx, task):
            pausing.resume(ctx, tx, task)
            return public(ctx, tx, task.id)
        refusal = approval_requests.ask_past_pause(ctx, tx, task, "resume")
    raise refusal


def delete(ctx: Context, reference: str) -> Task:
    ctx.require(Permission.EDIT)
    with ctx.db.write() as tx:
        task = lock(ctx, tx, reference)
        definitions.refuse_if_from_config(task, "Remove")
        last_seen = public(ctx, tx, task.id)
        notices.changed_by_agent(ctx, tx, task, "deleted", f"To undo that: tareas undelete {short(task.id)}")
        endings.remove_task(ctx, tx, task)
        return last_seen
