"""Tries out the config file and its channels, without the database."""

from datetime import UTC, datetime
from itertools import islice

from tareas.channels.apprise import sending
from tareas.channels.chat.interface import Block, Post
from tareas.config import Settings
from tareas.config.file import parse_document
from tareas.config.misplaced_keys import misplaced_in
from tareas.config.tasks import ConfigTask, read_tasks
from tareas.errors import ConfigError, InputError, NotFoundError, TareasError
from tareas.operations.definitions import task_warnings
from tareas.records import Record
from tareas.text import counted, quoted
from tareas.text.validation_messages import did_you_mean

_RUNS_SHOWN = 3


class CheckedTask(Record):
    name: str
    schedule: str
    cron: str | None
    timezone: str
    after: str | None
    # As if the task were created now, and before jitter.
    next: list[datetime]


class CheckReport(Record):
    path: str
    tasks: list[CheckedTask]
    channels: list[str]
    warnings: list[str]


class ChannelTest(Record):
    channel: str
    ok: bool
    error: str | None = None
    # For a two-way channel that took the message: whether answers can come back.
    receives: bool | None = None


def check(settings: Settings) -> CheckReport:
    """Raises a ConfigError that lists every fault of the tasks and the channels."""
    path, now = settings.config_path, datetime.now(UTC)
    if settings.config_digest is None:
        raise ConfigError([f"There is no config file at {path}. Name one with --config or TAREAS_CONFIG."])
    faults = [
        f"{path}, channel {quoted(name)}: {fault}"
        for name, url in settings.channels.items()
        if isinstance(url, str) and (fault := sending.fault_in(url))
    ]
    ignored = [f"{path}: {advice}" for advice, _ in misplaced_in(parse_document(settings.config_text, path))]
    try:
        entries = read_tasks(settings, now)
    except ConfigError as error:
        # An ignored table may be why a task's channel is unknown.
        raise ConfigError(error.faults + faults + ignored) from None
    if faults:
        raise ConfigError(faults)
    return CheckReport(
        path=str(path),
        tasks=[_checked(entry, now) for entry in entries],
        channels=[*settings.channels],
        warnings=[*ignored, *_variable_faults(settings), *_warnings(settings, entries)],
    )


def _checked(entry: ConfigTask, now: datetime) -> CheckedTask:
    definition, schedule = entry.definition, entry.schedule
    count = 1 if definition.oneshot else min(_RUNS_SHOWN, definition.max_runs or _RUNS_SHOWN)
    return CheckedTask(
        name=definition.name,
        schedule=definition.schedule,
        cron=schedule.cron if schedule else None,
        timezone=definition.timezone or "UTC",
        after=definition.after,
        next=[*islice(schedule.slots_after(now), count)] if schedule else [],
    )


def _variable_faults(settings: Settings) -> list[str]:
    """They are only warnings, since beat and the workers may have variables that this process lacks."""
    faults = settings.unset_channels
    for name in settings.mcp:
        try:
            settings.mcp_server(name)
        except TareasError as error:
            faults.append(str(error))
    return faults


def _warnings(settings: Settings, entries: list[ConfigTask]) -> list[str]:
    warnings = []
    for entry in entries:
        past = f"{quoted(entry.definition.schedule)} is in the past, so the task is left out if it is new."
        causes = [
            *(entry.schedule.warnings if entry.schedule else [past]),
            *task_warnings.about_definition(settings, entry.definition.prompt, entry.definition),
        ]
        warnings += [f"task {quoted(entry.definition.name)}: {cause}" for cause in causes]
    if not settings.scheduler.enabled:
        warnings.append(task_warnings.DISABLED)
    if not settings.agent.model and (count := sum(not entry.definition.model for entry in entries)):
        warnings.append(
            f"No model is set here, so {counted(count, 'task')} would fail unless the workers have one. "
            "Set TAREAS_MODEL or [agent] model."
        )
    return warnings


def try_channels(settings: Settings, name: str | None = None) -> list[ChannelTest]:
    """Send one test message to the named channel, or to each."""
    if not settings.channels:
        raise InputError(f"There are no channels. Add a [channels] table to {settings.config_path}.")
    if name is not None and name not in settings.channels:
        if "://" in name:
            raise InputError("Expected the name of a channel in the config file, not a URL.")
        hint = did_you_mean(name, settings.channels) or f" There are: {', '.join(settings.channels)}."
        raise NotFoundError(f"No channel is named {quoted(name)}.{hint}")
    return [_try(settings, each) for each in settings.channels if name in (None, each)]


def _try(settings: Settings, name: str) -> ChannelTest:
    title, body, receives = "Tareas: test", f"The channel {quoted(name)} works.", None
    try:
        if isinstance(channel := settings.channel(name), str):
            sending.send(channel, title=title, body=body, level="info")
        else:
            service = channel.open()
            service.send(Post(title, (Block(body),)))
            receives = False
            service.check()
            receives = True
    except TareasError as error:
        return ChannelTest(channel=name, ok=False, error=str(error), receives=receives)
    return ChannelTest(channel=name, ok=True, receives=receives)
