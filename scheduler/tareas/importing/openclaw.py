"""What `openclaw automations list --all --json` prints."""

from datetime import UTC, datetime, timedelta

from pydantic import Field

from tareas.importing import json_schedules
from tareas.importing.jobs import NO_TIMEOUT, Destination, Job, NoEquivalentError, Reading
from tareas.importing.json_jobs import JsonObject, deliver, model_name, needed, read_jobs, report_unread
from tareas.importing.shell_words import fed, word
from tareas.schedules import format_duration, zone_named
from tareas.task import variables
from tareas.task.engines.script import task_for
from tareas.text import quoted

_EPOCH = datetime.fromtimestamp(0, UTC)
_COMMAND_TIMEOUT_SECS = 600
_BOOKKEEPING = (
    *("id", "name", "displayName", "updatedAtMs", "state", "status", "wakeMode", "sessionKey"),
    *("configRevision", "nextRunAtMs", "lastRunAtMs", "lastRunStatus", "lastRunError"),
    *("lastDelivered", "lastDeliveryStatus", "lastDeliveryError", "description"),
    *("agentId", "effectiveAgentId", "scheduledToolPolicy"),
)
_INTERNAL = ("heartbeat", "memory-core", "skill-collection-review")
_REPORT = """out=$({}); status=$?; [ "$out" = NO_REPLY ] || printf '%s\\n' "$out"; exit $status"""


class _Schedule(JsonObject):
    kind: str
    at: str | None = None
    at_ms: int | None = Field(None, alias="atMs")
    every_ms: float | None = Field(None, alias="everyMs")
    anchor_ms: float | None = Field(None, alias="anchorMs")
    expr: str | None = None
    tz: str | None = None
    stagger_ms: float = Field(0, alias="staggerMs")


class _Payload(JsonObject):
    kind: str
    message: str | None = None
    text: str | None = None
    model: str | None = None
    fallbacks: list[str] | None = Field(None, max_length=100)
    timeout_secs: float | None = Field(None, alias="timeoutSeconds")
    tools_allowed: list[str] | None = Field(None, alias="toolsAllow")
    argv: list[str] | None = Field(None, min_length=1)
    cwd: str | None = None
    env: dict[str, str] = Field(default_factory=dict)
    input: str = ""


class _Delivery(JsonObject):
    mode: str = "announce"
    channel: str = "last"
    to: str | None = None


class _Job(JsonObject):
    schedule: _Schedule
    payload: _Payload
    delivery: _Delivery | None = None
    trigger: object = None
    declared_as: str = Field("", alias="declarationKey")
    enabled: bool = True
    delete_after_run: bool | None = Field(None, alias="deleteAfterRun")
    session: str = Field("isolated", alias="sessionTarget")
    created_ms: float | None = Field(None, alias="createdAtMs")


def read(text: str, to: Destination) -> Reading:
    return read_jobs(text, _Job, lambda job, given: _fill(job, given, to))


def _fill(job: Job, given: _Job, to: Destination) -> None:
    if given.declared_as.partition(":")[0] in _INTERNAL:
        raise NoEquivalentError("it is OpenClaw's own upkeep.")
    if given.trigger:
        raise NoEquivalentError(
            "its trigger runs only inside OpenClaw, and without it the job would act at every slot. "
            "Create it by hand, with a precheck."
        )
    _when(job, given, to)
    _what(job, given.payload)
    if not given.enabled:
        job.losses.append("it was disabled, so you may not want to resume it.")
    if given.session != "isolated" and given.payload.kind != "command":
        job.losses.append("each run starts afresh, without the conversation of its session.")
    if given.delete_after_run is (given.schedule.kind != "at"):
        job.losses.append("deleteAfterRun does not carry over: a one-shot removes itself, and no other does.")
    if given.delivery:
        mode = given.delivery.mode.strip().lower()
        if mode == "none":
            job.values["notify_on"] = "failure"
        else:
            deliver(
                job,
                [given.delivery.channel if mode == "announce" else mode],
                to,
                names_a_chat=bool(given.delivery.to),
            )
    report_unread(
        job, [*given.unread(_BOOKKEEPING), *given.schedule.unread(), *given.payload.unread(["lightContext"])]
    )


def _when(job: Job, given: _Job, to: Destination) -> None:
    schedule = given.schedule
    job.values["timezone"] = zone_named(schedule.tz).key if schedule.tz else None
    if schedule.kind == "at" and schedule.at_ms is not None and not schedule.at:
        json_schedules.once(job, _instant(schedule.at_ms))
    elif schedule.kind == "at":
        zone = zone_named(schedule.tz or "UTC")
        json_schedules.once(job, json_schedules.instant(needed(schedule.at, "schedule.at"), zone))
    elif schedule.kind == "every":
        step = timedelta(milliseconds=needed(schedule.every_ms, "schedule.everyMs"))
        anchor = given.created_ms if schedule.anchor_ms is None else schedule.anchor_ms
        json_schedules.interval(job, step, None if anchor is None else _instant(anchor), to)
    elif schedule.kind == "cron":
        json_schedules.cron(job, needed(schedule.expr, "schedule.expr"), to.now, seconds_at=0)
    else:
        raise NoEquivalentError(f"a schedule of the kind {quoted(schedule.kind)} has no equivalent.")
    if schedule.stagger_ms:
        job.values["jitter"] = format_duration(timedelta(milliseconds=schedule.stagger_ms))


def _what(job: Job, payload: _Payload) -> None:
    timeout = payload.timeout_secs
    if payload.kind == "agentTurn":
        job.values["prompt"] = needed(payload.message, "payload.message")
    elif payload.kind == "systemEvent":
        job.values["prompt"] = needed(payload.text, "payload.text")
    elif payload.kind == "command" and payload.argv:
        _command(job, payload, payload.argv)
        timeout = _COMMAND_TIMEOUT_SECS if timeout is None else timeout
    else:
        raise NoEquivalentError(f"this payload of the kind {quoted(payload.kind)} runs only inside OpenClaw.")
    if timeout is not None:
        job.values["timeout"] = timedelta(seconds=timeout) or NO_TIMEOUT
    if payload.model:
        job.values.setdefault("model", model_name(job, payload.model))
    if payload.fallbacks is not None:
        job.values["fallback_models"] = [*filter(None, (model_name(job, name) for name in payload.fallbacks))]
    if payload.tools_allowed not in (None, ["*"]):
        job.losses.append("toolsAllow does not carry over: the agent has the terminal.")


def _command(job: Job, payload: _Payload, argv: list[str]) -> None:
    command = fed(" ".join(map(word, argv)), payload.input)
    job.values |= task_for(_REPORT.format(command)) | {"variables": {}}
    if payload.cwd and payload.cwd.startswith(("/", "~")):
        job.values["workdir"] = payload.cwd
    else:
        job.losses.append("it runs in a folder of its own, and not the gateway's, until you set workdir.")
    for name, value in payload.env.items():
        if fault := variables.fault_in(name, value):
            job.losses.append(f"a variable is left out: {fault}")
        else:
            job.values["variables"][name] = value


def _instant(milliseconds: float) -> datetime:
    return _EPOCH + timedelta(milliseconds=milliseconds)
