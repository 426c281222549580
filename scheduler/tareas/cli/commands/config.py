"""Checking and synchronising the config file, and trying its channels."""

from collections.abc import Iterator
from typing import Annotated

import typer

from tareas.cli.output.tables import table
from tareas.cli.session import ConfigOption, JsonOption, opened, settings
from tareas.console.output import complain, print_json, print_json_array, say, warn
from tareas.operations.config import checks, sync
from tareas.operations.config.checks import CheckedTask
from tareas.text import counted, quoted
from tareas.text.times import moment

_NAMES_SHOWN = 20


def check_command(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Validate the config file, and print its next runs."""
    report = checks.check(settings(config, point_out=True))
    if as_json:
        print_json(report)
        return
    if report.tasks:
        rows = (row for task in report.tasks for row in _rows(task))
        table(("Task", "Schedule", "Next runs"), rows, wrap=("Task", "Schedule"))
    held = f"{counted(len(report.tasks), 'task')}, {counted(len(report.channels), 'channel')}"
    say(f"{report.path} is valid: {held}.", "green")
    warn(*report.warnings)


def _rows(task: CheckedTask) -> Iterator[tuple[str, str, str]]:
    after = [f"after {quoted(task.after)}"] if task.after else []
    first, *later = [moment(at, task.timezone) for at in task.next] + after or ["none"]
    yield task.name, task.schedule, first
    yield from (("", "", at) for at in later)


def sync_command(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Make the config tasks match the file."""
    with opened(config, point_out=True) as ctx:
        report, path = sync.sync(ctx), ctx.settings.config_path
    if as_json:
        print_json(report)
        return
    changes = {"added": report.added, "updated": report.updated, "removed": report.removed}
    for change, names in changes.items():
        for name in names[:_NAMES_SHOWN]:
            say(f'{change.capitalize()} "{name}"')
        if len(names) > _NAMES_SHOWN:
            say(f"{change.capitalize()} {len(names) - _NAMES_SHOWN:,} more")
    counts = ", ".join(f"{len(names):,} {change}" for change, names in changes.items())
    say(f"{path}: {counts}, {report.unchanged:,} unchanged.")
    warn(*report.warnings)


def notify_test_command(
    channel: Annotated[
        str | None,
        typer.Argument(metavar="CHANNEL", help="A name from the config file. Default: every one."),
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> int:
    """Send a test message. Exit 1 if it is not accepted."""
    results = checks.try_channels(settings(config, point_out=True), channel)
    if as_json:
        print_json_array(results)
    else:
        for result in results:
            if result.ok:
                also = ", and can receive answers" if result.receives else ""
                say(f'Channel "{result.channel}" accepted the message{also}.')
            elif result.receives is False:
                complain(
                    f'Channel "{result.channel}" accepted the message, but cannot receive: {result.error}'
                )
            else:
                complain(f'Channel "{result.channel}" did not accept the message: {result.error}')
    return 0 if all(result.ok for result in results) else 1
