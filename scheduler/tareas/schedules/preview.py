"""The one place in this package that reads the clock and the host's time zone."""

import re
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import islice
from typing import TypeVar

from tareas.errors import ScheduleError
from tareas.schedules.calendar_values import date_or_time, dates
from tareas.schedules.calendars import Calendar
from tareas.schedules.holidays import holiday_code
from tareas.schedules.parsing import parse
from tareas.schedules.text import quoted
from tareas.schedules.zones import zone_named

MAX_COUNT = 1000

_T = TypeVar("_T")


@dataclass(frozen=True)
class Preview:
    cron: str | None
    description: str
    next: list[datetime]
    warnings: tuple[str, ...]
    timezone: str


def preview(
    schedule: str,
    *,
    timezone: str | None = None,
    after: datetime | None = None,
    count: int = 5,
    starts: str | date | None = None,
    ends: str | date | None = None,
    max_runs: int | str | None = None,
    skip_dates: str | Collection[str | date] | None = None,
    holidays: str | None = None,
) -> Preview:
    """What `schedule` means for a task created at `after` (by default now), and its next runs in UTC."""
    if isinstance(count, bool) or not isinstance(count, int) or not 1 <= count <= MAX_COUNT:
        raise ScheduleError(f"count must be a whole number from 1 to {MAX_COUNT}, not {count!r}")
    if after is None:
        after = datetime.now(UTC)
    elif not isinstance(after, datetime):
        raise ScheduleError(f"after must be a datetime, not {type(after).__name__}")
    elif after.utcoffset() is None:
        raise ScheduleError(f"after ({after}) has no time zone. Give it one, such as tzinfo=datetime.UTC.")
    zone = zone_named(host_zone_name() if timezone is None else timezone)
    calendar = Calendar(
        starts=_checked("starts", date_or_time, starts),
        ends=_checked("ends", date_or_time, ends),
        max_runs=_checked("max_runs", _run_count, max_runs),
        skip_dates=_checked("skip_dates", dates, skip_dates) or (),
        holidays=_checked("holidays", holiday_code, holidays),
    )
    parsed, count = parse(schedule, zone, after, calendar), min(count, calendar.max_runs or count)
    slots = [*islice(parsed.slots_after(after), count)]
    return Preview(parsed.cron, parsed.description, slots, parsed.warnings, zone.key)


def _checked(name: str, read: Callable[[object], _T], value: object) -> _T | None:
    try:
        return None if value is None else read(value)
    except ScheduleError as error:
        raise ScheduleError(f"{name}: {error}") from None


def _run_count(value: object) -> int:
    if not (match := re.fullmatch(r"([1-9][0-9]{0,11})(?:\.0)?", str(value).strip())):
        raise ScheduleError(f"expected a whole number, 1 or more, got {quoted(str(value))}.")
    return int(match[1])


def host_zone_name() -> str:
    """The host's IANA zone, or "UTC" if it has none."""
    from tzlocal import get_localzone_name

    try:
        with warnings.catch_warnings(action="ignore"):
            return zone_named(get_localzone_name()).key
    except (LookupError, ValueError, OSError):
        return "UTC"
