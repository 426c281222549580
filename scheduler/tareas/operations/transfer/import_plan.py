"""From a file's text to the tasks that it would make. It is the slow part of an import, and holds no lock."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from tareas.config import Settings
from tareas.config.tasks import refused_in, unknown_names
from tareas.errors import ConfigError, InputError
from tareas.importing import crontab, hermes, openclaw, tareas_file
from tareas.importing.jobs import Destination, Job
from tareas.operations.definitions import definitions, task_warnings
from tareas.schedules import PastError, Schedule
from tareas.task.chains import NEEDS_AFTER
from tareas.task.definition import Definition, define
from tareas.text import quoted
from tareas.text.files import SIZE_LIMIT
from tareas.text.validation_messages import did_you_mean

_READERS = {"crontab": crontab, "openclaw": openclaw, "hermes": hermes, "tareas": tareas_file}
# They let a task act with nobody asked. The other permissions only make it ask, or confine it.
_UNASKED = ("allow", "hosts", "readable")
# A crontab's variables are stored again with each of its jobs.
_MOST_STORED = 2 * SIZE_LIMIT
_MOST_FAULTS = 100
_NO_FILE = "The input"


@dataclass(frozen=True)
class Planned:
    job: Job
    key: str
    # As the file has it, and with only the permissions that it is given.
    written: Definition
    definition: Definition
    # None for a one-shot whose time has passed.
    schedule: Schedule | None


@dataclass
class Plan:
    warnings: list[str]
    tasks: list[Planned] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def plan(
    settings: Settings, format: str, text: str, file: Path | None, now: datetime, *, trusted: bool
) -> Plan:
    """Raises a ConfigError that lists the faults, if there is any."""
    if format not in _READERS:
        hint = did_you_mean(format, _READERS) or f" Use one of {', '.join(_READERS)}."
        raise InputError(f"No format is named {quoted(format)}.{hint}")
    source = str(file or _NO_FILE)
    to = Destination(settings.timezone, settings.channels, now, file and file.absolute().parent)
    try:
        reading = _READERS[format].read(text.removeprefix("\ufeff").replace("\r\n", "\n"), to)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    made, faults = Plan(reading.warnings), reading.faults
    seen, size = Counter[str](), 0
    for job in reading.jobs:
        if len(faults) >= _MOST_FAULTS:
            break
        if job.left_out:
            made.left_out.append(f"{job.label}: {job.left_out}")
            continue
        try:
            written = define(job.values | {"timezone": job.values.get("timezone") or to.timezone})
            schedule = _schedule(written, now)
        except InputError as error:
            faults.append(f"{job.label}: {error}")
            continue
        definition = _permitted(job, written, trusted)
        if (size := size + len(definition.prompt) + len(definition.stored_options())) > _MOST_STORED:
            raise InputError(
                f"{source}: its tasks pass the limit of {_MOST_STORED // 1024**2} MiB. Split it."
            )
        job.losses += (fault for _, fault in unknown_names(definition, settings))
        job.losses += schedule.warnings if schedule else ()
        # Not a fault of the file, since an earlier release may have exported it.
        job.losses += [
            f"it cannot run until it is changed: {fault}" for fault in refused_in(definition, settings)
        ]
        job.losses += task_warnings.about_definition(settings, definition.prompt, definition)
        identity = fingerprint([format, job.identity])
        # Two identical lines are two jobs.
        seen[identity] += 1
        made.tasks.append(Planned(job, f"{identity}-{seen[identity]}", written, definition, schedule))
    if faults := [*faults, *_chain_faults(made.tasks)]:
        raise refusal(file, faults)
    return made


def refusal(file: Path | None, faults: list[str]) -> ConfigError:
    return ConfigError([*(f"{file or _NO_FILE}, {fault}" for fault in faults), "Nothing was imported."])


def _chain_faults(entries: list[Planned]) -> Iterator[str]:
    """Those that show without the database."""
    names = Counter(entry.definition.name for entry in entries)
    for entry in entries:
        after = entry.definition.after
        if after is None and entry.definition.after_on != "success":
            yield f"{entry.job.label}: {NEEDS_AFTER}"
        elif after and names[after] > 1:
            yield f"{entry.job.label}: after: {names[after]} tasks are named {quoted(after)}. Rename one."


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _permitted(job: Job, written: Definition, trusted: bool) -> Definition:
    if trusted:
        return written.model_copy(update={"trusted": written.trusted or "trusted" not in job.values})
    if held := [name for name in ("trusted", *_UNASKED) if getattr(written, name)]:
        job.losses.append(f"a file cannot set {' or '.join(held)} without --trusted.")
    return written.model_copy(update={"trusted": False} | dict.fromkeys(_UNASKED, ()))


def _schedule(definition: Definition, now: datetime) -> Schedule | None:
    try:
        return definitions.read_schedule(definition, now)
    except PastError:
        return None
