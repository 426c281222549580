"""Hermes's `cron/jobs.json`."""

import re
import shutil
from datetime import timedelta
from pathlib import Path, PurePosixPath

from tareas.importing import json_schedules, shell_words
from tareas.importing.jobs import Destination, Job, NoEquivalentError, Reading
from tareas.importing.json_jobs import (
    OWN_SERVER,
    JsonObject,
    deliver,
    model_name,
    needed,
    read_jobs,
    refuse_own_server,
    report_unread,
)
from tareas.schedules import zone_named
from tareas.task.engines.script import task_for
from tareas.text import quoted

_BOOKKEEPING = (
    *("id", "name", "schedule_display", "paused_at", "paused_reason", "last_status", "last_error"),
    *("last_delivery_error", "provider_snapshot", "model_snapshot", "run_claim", "fire_claim"),
)
# Hermes wakes the agent only for a script that prints something, and does not end by telling it not to.
# What the script logs on standard error must not turn that skip into a failure.
_GATE = (
    "exec 2>&1; out=$({}) || exit 2; printf '%s\\n' \"$out\"; "
    """[ -n "$out" ] && ! printf %s "$out" | tail -n 1 | grep -q '"wakeAgent": *false'"""
)
# Hermes sends a script's errors only if it fails, and sends nothing if its output asks for silence.
_REPORT = (
    """log=$(mktemp); out=$({} 2>"$log"); status=$?; [ $status = 0 ] || cat "$log"; rm "$log"; """
    """[ $status = 0 ] && {{ [ "${{out#'[SILENT]'}}" != "$out" ] || printf %s "$out" | tail -n 1 | """
    """grep -qxE '\\[SILENT]|NO_REPLY|[{{].*"wakeAgent": *false.*'; }} || """
    """printf '%s\\n' "$out"; exit $status"""
)


class _Schedule(JsonObject):
    kind: str
    run_at: str | None = None
    minutes: float | None = None
    expr: str | None = None


class _Repeat(JsonObject):
    times: int = 0
    completed: int = 0


class _Origin(JsonObject):
    platform: str = "origin"


class _Job(JsonObject):
    schedule: _Schedule
    prompt: str | None = None
    model: str | None = None
    provider: str | None = None
    base_url: str | None = None
    origin: _Origin | str = "origin"
    script: str | None = None
    no_agent: bool = False
    workdir: str | None = None
    repeat: _Repeat | None = None
    enabled: bool = True
    state: str = "scheduled"
    deliver: str | list[str] | None = None
    skills: list[str] | str | None = None
    skill: str | None = None
    created_at: str | None = None
    next_run_at: str | None = None
    last_run_at: str | None = None


def read(text: str, to: Destination) -> Reading:
    reading = read_jobs(text, _Job, lambda job, given: _fill(job, given, to))
    if reading.jobs:
        reading.warnings.append(f"Hermes keeps its time zone elsewhere, so times are read in {to.timezone}.")
    return reading


def _fill(job: Job, given: _Job, to: Destination) -> None:
    repeat = given.repeat or _Repeat()
    if given.state == "completed" or 0 < repeat.times <= repeat.completed:
        raise NoEquivalentError("it has finished.")
    _when(job, given, to)
    if repeat.times > 0 and given.schedule.kind != "once":
        job.values["max_runs"] = repeat.times - repeat.completed
    _what(job, given, to)
    if not given.enabled or given.state == "paused":
        job.losses.append("it was disabled, so you may not want to resume it.")
    targets = given.deliver.split(",") if isinstance(given.deliver, str) else given.deliver or []
    origin = given.origin.platform if isinstance(given.origin, _Origin) else "origin"
    if sent := [target.strip().partition(":") for target in targets if target.strip() != "local"]:
        services = [origin if service == "origin" else service for service, _, _ in sent]
        deliver(job, services, to, names_a_chat=any(chat for _, _, chat in sent))
    elif targets:
        job.values["notify_on"] = "failure"
    report_unread(job, given.unread(_BOOKKEEPING))


def _when(job: Job, given: _Job, to: Destination) -> None:
    schedule, zone = given.schedule, zone_named(to.timezone)
    known = given.next_run_at or given.last_run_at or given.created_at
    anchor = json_schedules.instant(known, zone) if known else None
    if schedule.kind == "once":
        json_schedules.once(job, json_schedules.instant(needed(schedule.run_at, "schedule.run_at"), zone))
    elif schedule.kind == "interval":
        json_schedules.interval(
            job, timedelta(minutes=needed(schedule.minutes, "schedule.minutes")), anchor, to
        )
    elif schedule.kind == "cron":
        json_schedules.cron(job, needed(schedule.expr, "schedule.expr"), to.now, seconds_at=5)
        if anchor and anchor.utcoffset() != anchor.astimezone(zone).utcoffset():
            job.losses.append(f"Hermes ran it at UTC{anchor:%z}, which is not {zone.key}. Set its timezone.")
    else:
        raise NoEquivalentError(f"a schedule of the kind {quoted(schedule.kind)} has no equivalent.")


def _what(job: Job, given: _Job, to: Destination) -> None:
    job.values["workdir"] = given.workdir or None
    if given.no_agent:
        command, folder = _script(job, needed(given.script or None, "script"), to)
        job.values |= task_for(_REPORT.format(command)) | {"workdir": given.workdir or folder}
        return
    if given.base_url:
        raise NoEquivalentError(OWN_SERVER)
    skills = [given.skills] if isinstance(given.skills, str) else given.skills or [given.skill or ""]
    found = {name: _skill(name, to) for name in filter(None, map(str.strip, skills[:100]))}
    if lost := [name for name, folder in found.items() if not folder]:
        job.losses.append(f"its skills are not on this host: {', '.join(map(quoted, lost[:20]))}.")
    job.values["skills"] = [*filter(None, found.values())] or None
    if (given.prompt or "").strip() or not (found or given.script):
        job.values["prompt"] = needed(given.prompt, "prompt")
    elif job.values["skills"]:
        job.values["prompt"] = "Load each of your skills, and do what it says."
    else:
        raise NoEquivalentError("it has no prompt to go with its skills or its script.")
    if given.model:
        job.values["model"] = model_name(job, given.model, given.provider)
    elif given.provider:
        refuse_own_server(given.provider)
        job.losses.append(f"the provider {quoted(given.provider)} does not carry over without a model.")
    if given.script:
        command, folder = _script(job, given.script, to)
        job.values["precheck"] = _GATE.format(f"cd {shell_words.path(folder)} && {command}")


def _home(to: Destination) -> Path:
    """A profile has a home of its own, with `scripts` and `skills` beside `cron`."""
    return to.folder.parent if to.folder and to.folder.name == "cron" else Path("~/.hermes")


def _skill(name: str, to: Destination) -> str | None:
    """Its folder, which Hermes may keep in a category."""
    if not re.fullmatch(r"\w[\w.-]{0,63}(/\w[\w.-]{0,63}){0,2}", name):
        return None
    top = (_home(to) / "skills").expanduser()
    files = (file for depth in range(3) for file in sorted(top.glob(f"{'*/' * depth}{name}/SKILL.md")))
    return next((str(file.parent) for file in files), None)


def _script(job: Job, name: str, to: Destination) -> tuple[str, str]:
    """The command that runs it, and its folder."""
    file = PurePosixPath(name) if name.startswith("~/") else PurePosixPath(_home(to), "scripts", name)
    program = "bash" if file.suffix.lower() in (".sh", ".bash") else _python(job, to)
    return f"{program} {shell_words.path(str(file))}", str(file.parent)


def _python(job: Job, to: Destination) -> str:
    """Hermes runs a script with its own Python, so the script may use any package that is installed there."""
    folders = [home.expanduser() / "hermes-agent/venv/bin" for home in (_home(to), Path("~/.hermes"))]
    folders += [Path(program).resolve().parent] if (program := shutil.which("hermes")) else []
    if found := next((folder / "python" for folder in folders if (folder / "python").exists()), None):
        return shell_words.path(str(found))
    job.losses.append("Hermes's own Python is not on this host, so its script runs with python3.")
    return "python3"
