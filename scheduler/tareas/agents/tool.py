"""The `scheduler` tool: how agents manage tasks, in Python, over MCP and inside a run."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tareas.agents.tool_arguments import Arguments, names_to_reset, read_arguments
from tareas.agents.tool_schema import ACTIONS
from tareas.errors import InputError, NotFoundError, TareasError
from tareas.operations import tasks
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.context import Context
from tareas.operations.definitions.task_warnings import NO_BEAT
from tareas.operations.health import status
from tareas.operations.runs import runs
from tareas.records import Page, Run, Task
from tareas.records.causes import why_untrusted
from tareas.schedules import Calendar, preview
from tareas.task.definition import Definition
from tareas.text import clip, quoted
from tareas.text.times import moment

ToolResult = dict[str, Any]
_ALWAYS_SHOWN = {*Task.model_fields.keys() - Definition.model_fields.keys(), "oneshot", "trusted", "timezone"}
# Characters of prompts or of output in one reply. The fewer the items, the more of each is shown.
_TEXT_BUDGET = 20_000
_SHORTEST_PREFIX = 8


def call(ctx: Context, arguments: object) -> ToolResult:
    """Acts for an agent, whoever the context's actor is. Faults are returned, not raised."""
    ctx = ctx.acting_as(replace(ctx.actor, agent=True))
    try:
        read = read_arguments(arguments)
        action = _action(read.given)
        return {"ok": True, **(_edit(ctx, read) if action == "edit" else _HANDLERS[action](ctx, read.given))}
    except NotFoundError as error:
        return {"ok": False, "error": f'{error} The action "list" shows the ids.'}
    except TareasError as error:
        return {"ok": False, "error": str(error)}


def _action(given: dict[str, Any]) -> str:
    action = str(given.get("action", "")).strip().lower()
    if action not in ACTIONS:
        fault = f"Unknown action {quoted(action)}." if action else "action is missing."
        fault += " Only a person can decide an approval." if action in ("approve", "deny") else ""
        raise InputError(f"{fault} Use one of: {', '.join(ACTIONS)}.")
    if "input" in given and action in ("create", "edit"):
        raise InputError('input is for the action "run". What every run needs belongs in the prompt.')
    return action


def _reference(given: dict[str, Any]) -> str:
    if "id" not in given and ("name" not in given or _action(given) == "edit"):
        raise InputError('id is missing. The action "list" shows the ids.')
    return str(given["id"] if "id" in given else given["name"]).strip()


def _target(ctx: Context, given: dict[str, Any]) -> Task:
    reference = _reference(given)
    task = tasks.get(ctx, reference)
    # Models make up ids such as "1", which could be the start of a real one.
    if task.name != reference and len(reference) < _SHORTEST_PREFIX:
        raise NotFoundError(f"No task matches {quoted(reference)}.")
    return task


def _definition(given: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key in Definition.model_fields}


def _paging(given: dict[str, Any], default: int) -> dict[str, Any]:
    limit = str(given.get("limit") or default).removesuffix(".0")
    if not (limit.isascii() and limit.isdigit() and len(limit) < 10):
        raise InputError(f"limit: expected a whole number from 1 to 100, got {quoted(given['limit'])}.")
    return {"limit": min(int(limit) or default, 100), "cursor": str(given.get("cursor", "")) or None}


def _more(page: Page[Any], action: str) -> ToolResult:
    hint = f'There are more. Call again with action "{action}" and cursor "{page.next_cursor}".'
    return {"next_cursor": page.next_cursor} | ({"message": hint} if page.next_cursor else {})


def _clipped(shown: ToolResult, room: int) -> ToolResult:
    return {key: clip(value, room) if isinstance(value, str) else value for key, value in shown.items()}


def _task(task: Task, room: int = 2000) -> ToolResult:
    shown = {"id": task.id} | task.written() | task.model_dump(mode="json", include=_ALWAYS_SHOWN)
    next_run = task.next_run_at and moment(task.next_run_at, task.timezone)
    return _clipped(shown, room) | {"next_run_local": next_run}


def _run(run: Run, room: int = 2000) -> ToolResult:
    return _clipped(run.model_dump(mode="json"), room)


def _summary(summary: tasks.Summary) -> ToolResult:
    task = summary.task
    notes = [] if summary.new else ["An identical task already exists; this is it."]
    notes += [kind_of(summary.request).for_agent] if summary.request else []
    return {
        "id": task.id,
        "task": _task(task),
        "description": summary.description,
        "next_runs_local": [moment(at, task.timezone) for at in summary.next],
        "warnings": summary.warnings,
    } | ({"message": " ".join(notes)} if notes else {})


def _edit(ctx: Context, read: Arguments) -> ToolResult:
    before = _target(ctx, read.given)
    # A limit goes back to what an agent's new task has, which the rules may set below the default.
    limits = ctx.settings.scheduler.agents.starting_options(None)
    changes = _definition(read.given) | {name: limits.get(name) for name in names_to_reset(read.given)}
    left_on = [name for name in read.blank_switches if getattr(before, name) and name not in changes]
    if left_on and not changes:
        raise InputError(f"Nothing was changed. {_left_on(left_on)}")
    summary = tasks.edit(ctx, before.id, changes)
    reply, left_on = _summary(summary), [name for name in left_on if getattr(summary.task, name)]
    notes = [
        "The change made the task untrusted." if before.trusted and not summary.task.trusted else None,
        reply.get("message"),
        _left_on(left_on) if left_on else None,
    ]
    return reply | ({"message": " ".join(filter(None, notes))} if any(notes) else {})


def _left_on(names: list[str]) -> str:
    return f"Among blank fields, false counts as blank. To turn off {', '.join(names)}, name it in reset."


def _list(ctx: Context, given: dict[str, Any]) -> ToolResult:
    page = tasks.listing(ctx, **_paging(given, 50))
    return {
        "tasks": [_task(task, _TEXT_BUDGET // len(page.items)) for task in page.items],
        **_more(page, "list"),
    }


def _runs(ctx: Context, given: dict[str, Any]) -> ToolResult:
    task = _reference(given) if given.keys() & {"id", "name"} else None
    page = runs.listing(ctx, task=task, **_paging(given, 10))
    return {"runs": [_run(run, _TEXT_BUDGET // len(page.items)) for run in page.items], **_more(page, "runs")}


def _start(ctx: Context, given: dict[str, Any]) -> ToolResult:
    warnings = [] if status.beat_is_alive(ctx) else [NO_BEAT]
    text = given.get("input")
    if not isinstance(text, str | None):
        text = json.dumps(text, ensure_ascii=False, default=str)
    run = runs.start(ctx, _target(ctx, given).id, text=text)
    warnings += filter(None, [why_untrusted(run)])
    message = 'The run is queued, not done. The action "runs" shows how it goes.'
    return {"run": _run(run), "warnings": warnings, "message": message}


def _preview(ctx: Context, given: dict[str, Any]) -> ToolResult:
    if "schedule" not in given:
        raise InputError('schedule is missing. Give one such as "weekdays at 9am".')
    zone = str(given.get("timezone", ctx.settings.timezone))
    calendar = {name: given[name] for name in Calendar._fields if name in given}
    found = preview(str(given["schedule"]), timezone=zone, **calendar)
    return {
        "cron": found.cron,
        "description": found.description,
        "next_runs_local": [moment(at, found.timezone) for at in found.next],
        "warnings": list(found.warnings),
    }


_HANDLERS: dict[str, Callable[[Context, dict[str, Any]], ToolResult]] = {
    "create": lambda ctx, given: _summary(tasks.create(ctx, _definition(given))),
    "list": _list,
    "delete": lambda ctx, given: {"task": _task(tasks.delete(ctx, _target(ctx, given).id), 200)},
    "pause": lambda ctx, given: {"task": _task(tasks.pause(ctx, _target(ctx, given).id), 200)},
    "resume": lambda ctx, given: {"task": _task(tasks.resume(ctx, _target(ctx, given).id), 200)},
    "preview": _preview,
    "run": _start,
    "runs": _runs,
}
