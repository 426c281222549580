"""Writes tasks as the TOML that an import and the config file read."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import tomli_w

from tareas.errors import ScheduleError
from tareas.importing.tareas_file import told_apart
from tareas.operations.context import Context
from tareas.operations.definitions.definitions import without_implied_oneshot
from tareas.operations.definitions.timing import schedule_of
from tareas.operations.permissions import Permission
from tareas.operations.tasks.finding import find
from tareas.records import Record
from tareas.schedules import load, parse, zone_named
from tareas.service.known_secrets import mask_for
from tareas.store.tasks import imported_tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import FIELDS
from tareas.task.variables import secret_values
from tareas.text import quoted
from tareas.text.masking import HIDDEN, Mask, may_be_secret
from tareas.text.secret_shapes import masked_by_shape

# A schedule that means the same when read on each of these days is not relative, as "in 2h" is.
_LONG_AGO = [timedelta(days=days) for days in (401, 432, 463)]
_FREE_TEXT = {"name", "workdir", *(name for name, field in FIELDS.items() if field.kind.long)} - {"variables"}


class Export(Record):
    toml: str
    warnings: list[str]


@dataclass(frozen=True)
class Entry:
    values: dict[str, Any]
    warnings: list[str]


def export(ctx: Context, references: Sequence[str] = (), *, with_secrets: bool = False) -> Export:
    """The named tasks, or all."""
    ctx.require(Permission.SEE_ALL_TASKS)
    if with_secrets:
        ctx.require(Permission.SEE_SECRETS)
    with ctx.db.read() as tx:
        chosen = {task.id: task for task in (find(ctx, tx, reference) for reference in references)}
        tasks, now = [*chosen.values()] or imported_tasks.everything(tx, ctx.scope), tx.now
    mask, names, warnings = mask_for(ctx.settings), set(), []
    entries: dict[str, Entry] = {}
    for task in tasks:
        if obstacle := obstacle_to(task):
            warnings.append(f"Task {quoted(mask(task.name))} is left out: {obstacle}")
            continue
        entry = entries[task.id] = entry_of(task, now, None if with_secrets else mask)
        if entry.values["name"] in names:
            entry.values["name"] = told_apart(entry.values["name"], task.id)
            entry.warnings.append(
                f"it is written as {quoted(entry.values['name'])}, since its name is taken."
            )
        names.add(entry.values["name"])
    tables = []
    for task in (task for task in tasks if task.id in entries):
        entry = entries[task.id]
        _name_first(entry, entries.get(task.after_id or ""), mask)
        tables.append(_table(entry.values | ({"paused": True} if task.status == "paused" else {})))
        warnings += [f"Task {quoted(mask(task.name))}: {warning}" for warning in entry.warnings]
    return Export(toml="\n".join(tables), warnings=warnings)


def obstacle_to(task: StoredTask) -> str | None:
    if task.obstacle or schedule_of(task) is None:
        return "it is damaged, or was made by a newer Tareas."
    fired = task.oneshot and task.coming_run_at is None and not load(task.rule, task.timezone).manual
    return "its one run has begun." if fired else None


def entry_of(task: StoredTask, now: datetime, mask: Mask | None) -> Entry:
    """Without a mask it keeps its secrets."""
    # Said outright, so that `import --trusted` does not trust a task that was not.
    entry = Entry(without_implied_oneshot(task.definition()) | {"trusted": task.trusted}, [])
    entry.values.update(_pinned_schedule(task, now), **_runs_left(task))
    if mask:
        entry.warnings.extend(_take_out_secrets(entry.values, mask))
    return entry


def _name_first(entry: Entry, first: Entry | None, mask: Mask) -> None:
    """Set `after` to the exported name of the leading task.

    If that is not exported, drop `after` and warn.
    """
    if first:
        entry.values["after"] = first.values["name"]
    elif name := entry.values.pop("after", None):
        entry.values.pop("after_on", None)
        entry.warnings.append(f"its after is left out, since {quoted(mask(name))} is not exported with it.")


def _pinned_schedule(task: StoredTask, now: datetime) -> dict[str, str]:
    """What makes a text such as "in 2h" or "every 45m" mean later what it meant when it was written."""
    zone, stored = zone_named(task.timezone), load(task.rule, task.timezone)
    with suppress(ScheduleError):
        moments = (now, *(now - distance for distance in _LONG_AGO))
        if all(parse(task.schedule, zone, at, task.options.calendar()).dump() == task.rule for at in moments):
            return {}
    if stored.once and (instant := stored.next_after(task.anchored_at) or stored.last_until(now)):
        return {"schedule": instant.astimezone(zone).isoformat()}
    if stored.cron:
        return {"schedule": stored.cron}
    return {"starts": task.options.starts or task.anchored_at.astimezone(zone).isoformat()}


def _runs_left(task: StoredTask) -> dict[str, Any]:
    if not (limit := task.options.max_runs):
        return {}
    if task.counted_runs >= limit and task.counted_slot:
        return {"ends": task.counted_slot.astimezone(zone_named(task.timezone)).isoformat()}
    return {"max_runs": max(limit - task.counted_runs, 1)}


def _take_out_secrets(values: dict[str, Any], mask: Mask) -> Iterator[str]:
    variables, env = values.pop("variables", {}), values.get("env", [])
    own = secret_values(variables)
    own += [os.environ[name] for name in env if may_be_secret(name, os.environ.get(name, ""))]
    mask = mask.plus(own) if own else mask

    def masked(text: str) -> str:
        return masked_by_shape(mask(text))

    for name in [name for name in values if name in _FREE_TEXT]:
        value = values[name]
        values[name] = masked(value) if isinstance(value, str) else [*map(masked, value)]
        if values[name] != value:
            yield f"a secret in its {name} is written as {HIDDEN}."
    plain = {name: value for name, value in variables.items() if mask(value) == value and value not in own}
    if secret := [name for name in variables if name not in plain]:
        values["env"] = sorted({*env, *secret})
        yield (
            f"{', '.join(secret)} moved from variables to env, without the secret. "
            "Set that on the worker, or export with --with-secrets."
        )
    if plain:
        values["variables"] = plain


def _table(values: dict[str, Any]) -> str:
    """Key by key, or tomli-w may write an inline array, which cannot be added to a config file."""
    lines = ["[[scheduler.tasks]]\n"]
    for key, value in values.items():
        if isinstance(value, dict):
            lines += [f"{key}.{tomli_w.dumps({name: text})}" for name, text in value.items()]
        else:
            # A string of several lines would lose its carriage returns.
            as_lines = isinstance(value, str) and "\r" not in value
            lines.append(tomli_w.dumps({key: value}, multiline_strings=as_lines))
    return "".join(lines)
