"""Trying out a schedule."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from tareas import schedules
from tareas.cli.output.tables import details
from tareas.cli.session import ConfigOption, JsonOption, settings
from tareas.console.output import print_json, warn
from tareas.errors import InputError
from tareas.task.definition import FIELDS
from tareas.text import quoted
from tareas.text.times import moment


def _flag(name: str) -> object:
    return typer.Option(metavar=FIELDS[name].kind.metavar, help=FIELDS[name].description)


def preview_command(
    schedule: Annotated[str, typer.Argument(metavar="SCHEDULE", help="Cron or a phrase, in quotes.")],
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="IANA time zone. Default: that of a new task.")
    ] = None,
    after: Annotated[
        str | None, typer.Option(metavar="ISO", help="Count from this time, such as 2030-03-30T09:00.")
    ] = None,
    count: Annotated[int, typer.Option(metavar="N", help="How many runs to show.")] = 5,
    starts: Annotated[str | None, _flag("starts")] = None,
    ends: Annotated[str | None, _flag("ends")] = None,
    max_runs: Annotated[str | None, _flag("max_runs")] = None,
    skip_dates: Annotated[list[str] | None, _flag("skip_dates")] = None,
    holidays: Annotated[str | None, _flag("holidays")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Say what a schedule means, and when it would run."""
    zone = settings(config).timezone if timezone is None else timezone
    start = None if after is None else _instant(after, zone)
    seen = schedules.preview(
        schedule,
        timezone=zone,
        after=start,
        count=count,
        starts=starts,
        ends=ends,
        max_runs=max_runs,
        skip_dates=",".join(skip_dates or ()),
        holidays=holidays,
    )
    if as_json:
        print_json(vars(seen))
        return
    label = "Next runs" if seen.next[1:] else "Next run"
    times = [("" if number else label, moment(at, seen.timezone)) for number, at in enumerate(seen.next)]
    times = times or [(label, "none")]
    details([("Schedule", seen.description), ("Cron", seen.cron), ("Time zone", seen.timezone), *times])
    warn(*seen.warnings)


def _instant(text: str, zone: str) -> datetime:
    here = schedules.zone_named(zone)
    try:
        instant = datetime.fromisoformat(text.strip())
        return (instant if instant.tzinfo else instant.replace(tzinfo=here)).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(f"--after: expected a time such as 2030-03-30T09:00, got {quoted(text)}.") from None
