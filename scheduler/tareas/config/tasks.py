"""The tasks written in the config file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tareas.config import idle_guards, outside_agents, prompt_files, secrets
from tareas.config.settings import Settings
from tareas.errors import ConfigError, ScheduleError
from tareas.schedules import MANUAL, Calendar, PastError, Schedule, parse, zone_named
from tareas.task import chains
from tareas.task.definition import Definition, Options
from tareas.task.fields import OPTIONAL_TOOLS, is_path
from tareas.task.options import Written
from tareas.text import quoted
from tareas.text.validation_messages import did_you_mean, faults_in

# Each "Did you mean" hint compares a name with all the others, which is slow in a long file.
_MOST_HINTS = 10


class _Paused(Written):
    paused: bool = False


@dataclass(frozen=True, slots=True)
class ConfigTask:
    definition: Definition
    # None for a one-shot whose time has passed.
    schedule: Schedule | None
    # Only used when the task is first stored. After that, people pause and resume it.
    paused: bool = False
    # Its own commands, such as a `git pull`, can change its prompt file. A change is then no person's edit.
    writes_its_prompt: bool = False

    @property
    def runs_once(self) -> bool:
        return self.definition.oneshot or self.schedule is None or self.schedule.once


def read_tasks(settings: Settings, now: datetime, *, at_start: bool = False) -> list[ConfigTask]:
    """Every task of the file, or a ConfigError that lists every fault.

    `at_start`, a refused setting is no fault: its task will wait, and an upgrade must not stop the others.
    """
    if not at_start and (fault := idle_guards.fault_in_agent_table(settings)):
        raise ConfigError([f"{settings.config_path}: {fault}"])
    entries = settings.scheduler.tasks
    if not isinstance(entries, list | tuple) or not all(isinstance(entry, dict) for entry in entries):
        raise ConfigError([f"{settings.config_path}: write each task as a [[scheduler.tasks]] table."])
    tasks, faults, names = [], [], set()
    for number, entry in enumerate(entries, start=1):
        task, causes = _read(entry, settings, now)
        if task and not at_start:
            causes += refused_in(task.definition, settings)
        name = entry["name"].strip() if isinstance(entry.get("name"), str) else ""
        if name in names:
            causes.append("another task has this name; tasks in the file are told apart by name.")
        if name:
            names.add(name)
        faults += [f"{settings.config_path}, task {quoted(name or number)}: {cause}" for cause in causes]
        if task:
            tasks.append(task)
    faults += [
        f"{settings.config_path}, task {quoted(name)}: {cause}" for name, cause in _chain_faults(tasks, names)
    ]
    if faults:
        raise ConfigError(faults)
    return tasks


def _chain_faults(tasks: list[ConfigTask], names: set[str]) -> Iterator[tuple[str, str]]:
    """The file stands alone, so that it means the same on any database."""
    links: dict[str, str] = {}
    hints = _MOST_HINTS
    for task in (task.definition for task in tasks):
        if task.after in names:
            links[task.name] = task.after
        elif task.after:
            hints -= 1
            hint = did_you_mean(task.after, names - {task.name}) if hints >= 0 else ""
            advice = hint or " A task in the file can follow only another in it."
            yield task.name, f"after: no task in this file is named {quoted(task.after)}.{advice}"
        elif task.after_on != "success":
            yield task.name, chains.NEEDS_AFTER
    yield from chains.faults(links, links)


def entries_by_name(settings: Settings) -> dict[str, dict[str, Any]]:
    """The tasks as they are written, in order and unchecked."""
    entries = settings.scheduler.tasks
    tables = [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    return {table["name"].strip(): table for table in tables if isinstance(table.get("name"), str)}


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return f"the task{'s' if len(names) > 1 else ''} {', '.join(map(quoted, names[:3]))}{more}"


def _read(entry: dict[str, Any], settings: Settings, now: datetime) -> tuple[ConfigTask | None, list[str]]:
    values = anchor_paths({"timezone": settings.timezone} | entry, settings.config_path.parent)
    if isinstance(values.get("schedule"), date | time):
        values["schedule"] = values["schedule"].isoformat()
    definition, schedule = None, None
    paused, causes = take_paused(values)
    causes += prompt_files.put_prompt(values, settings.config_path.parent, settings.prompt_files)
    try:
        definition = Definition.model_validate(values)
        causes += (fault for _, fault in unknown_names(definition, settings))
    except ValidationError as error:
        causes += faults_in(error, Definition)
    if isinstance(text := values.get("schedule", MANUAL), str) and text.strip():
        try:
            zone = zone_named(definition.timezone or "" if definition else "UTC")
            schedule = parse(text, zone, now, definition.calendar() if definition else Calendar())
        except PastError:
            pass
        except ScheduleError as error:
            causes.append(str(error))
    if definition is None:
        return None, causes
    written = None if definition.writes in ("review", "none") else definition.workdir
    writes_its_prompt = prompt_files.lies_in(written, entry, settings.config_path.parent)
    return ConfigTask(definition, schedule, paused, writes_its_prompt), causes


def refused_in(task: Definition, settings: Settings) -> list[str]:
    model = settings.agent.model
    return [
        *idle_guards.faults(settings, task, task.prompt, trusted=task.trusted, default_model=model).values()
    ]


def take_paused(values: dict[str, Any]) -> tuple[bool, list[str]]:
    """Takes out the one key of a task's table that is no part of its definition. Also gives its fault."""
    try:
        return _Paused.model_validate({"paused": values.pop("paused", False)}).paused, []
    except ValidationError as error:
        return False, [*faults_in(error, _Paused)]


def anchor_paths(values: dict[str, Any], base: Path) -> dict[str, Any]:
    """Make `workdir` and `skills` absolute, since a worker does not share the writer's current folder."""
    skills = values.get("skills")
    if isinstance(skills := skills.split(",") if isinstance(skills, str) else skills, list | tuple):
        values = values | {"skills": [_anchored_skill(skill, base) for skill in skills if skill != ""]}
    folder = values.get("workdir")
    folder = folder.strip() if isinstance(folder, str) else folder
    if isinstance(folder, Path) or (isinstance(folder, str) and folder.strip()):
        return values | {"workdir": str(folder if str(folder).startswith("~") else base / folder)}
    return values


def _anchored_skill(skill: object, base: Path) -> object:
    if isinstance(skill, Path) or (isinstance(skill, str) and is_path(skill)):
        return path if (path := str(skill).strip()).startswith("~") else str(base / path)
    return skill


def unknown_names(options: Options, settings: Settings) -> Iterator[tuple[str, str]]:
    """The option and the fault, for each thing that the task names and the config lacks."""
    for name in options.notify or ():
        if name not in settings.channels:
            hint = did_you_mean(name, settings.channels) or " Add it to [channels] in the config file."
            yield "notify", f"notify: no channel is named {quoted(name)}.{hint}"
    for name in options.tools:
        if name not in OPTIONAL_TOOLS and name not in settings.mcp:
            hint = (
                did_you_mean(name, [*OPTIONAL_TOOLS, *settings.mcp])
                or f" Add [mcp.{name}] to the config file."
            )
            yield "tools", f"tools: no tool is named {quoted(name)}.{hint}"
    yield from (("model", f"model: {fault}") for fault in outside_agents.unknown(settings, options.model))
    yield from (("secrets", fault) for fault in secrets.unknown(settings, options))
