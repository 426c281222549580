"""The `[[scheduler.tasks]]` of an export or of a config file."""

import re
from datetime import date, time
from pathlib import Path
from typing import Any

from tareas.config import prompt_files
from tareas.config.file import parse_document
from tareas.config.misplaced_keys import misplaced_in
from tareas.config.tasks import anchor_paths, take_paused
from tareas.errors import ConfigError, InputError
from tareas.importing.jobs import Destination, Job, Reading, refuse_too_many
from tareas.task.definition import NAME_LIMIT
from tareas.text import quoted, short

_ID_ADDED = re.compile(r" \([0-9a-f]{8}\)$")
_ROOM = NAME_LIMIT - len(" (12345678)")
# Left out when exports are compared: the runs that remain and the links can differ between two exports of one
# task, and a file does not decide trust.
_CHANGING = ("max_runs", "ends", "trusted", "after", "after_on", "paused")


def read(text: str, to: Destination) -> Reading:
    try:
        document = parse_document(text, Path("-"))
    except ConfigError as error:
        raise InputError(str(error).removeprefix("-: ")) from None
    table = document.get("scheduler", {})
    entries = table.get("tasks", []) if isinstance(table, dict) else None
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise InputError("write each task as a [[scheduler.tasks]] table.")
    refuse_too_many(len(entries))
    reading = Reading(faults=[found.advice for found in misplaced_in(document) if found.is_fault])
    others = [
        *(k for k in document if k != "scheduler"),
        *(k for k in table if k not in ("tasks", "timezone")),
    ]
    if others:
        reading.warnings.append(f"only tasks are imported, and not {', '.join(map(quoted, others[:20]))}.")
    # Text that came over HTTP must not name the server's files.
    prompts = prompt_files.read_all(entries, to.folder) if to.folder else {}
    for number, entry in enumerate(entries, start=1):
        values = {"timezone": table.get("timezone")} | entry
        if isinstance(values.get("schedule"), date | time):
            values["schedule"] = values["schedule"].isoformat()
        label = f"task {quoted(entry.get('name') or number)}"
        # Every imported task starts paused.
        reading.faults += [f"{label}: {fault}" for fault in take_paused(values)[1]]
        if to.folder:
            reading.faults += [f"{label}: {f}" for f in prompt_files.put_prompt(values, to.folder, prompts)]
        elif values.pop(prompt_files.KEY, None):
            reading.faults.append(
                f"{label}: prompt_file is read only when the import is given a file's path."
            )
        reading.jobs.append(Job(label, essence(entry), anchor_paths(values, to.folder or Path.cwd())))
    return reading


def told_apart(name: str, task_id: str) -> str:
    """For a task whose name another has taken, which a config file does not allow."""
    return f"{name[:_ROOM]} ({short(task_id)})"


def plain_name(name: str) -> str:
    return _ID_ADDED.sub("", name)


def essence(entry: dict[str, Any]) -> dict[str, Any]:
    """What two exports of one task have in common."""
    kept = {key: value for key, value in entry.items() if key not in _CHANGING}
    return kept | {"name": plain_name(str(entry.get("name")))[:_ROOM]}
