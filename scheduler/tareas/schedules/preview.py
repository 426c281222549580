"""The one place in this package that reads the clock and the host's time zone."""

import warnings
from dataclasses import dataclass
from datetime import UTC, datetime

from tareas.errors import ScheduleError
from tareas.schedules.parsing import parse
from tareas.schedules.zones import zone_named

MAX_COUNT = 1000


@dataclass(frozen=True)
class Preview:
    cron: str | None
    description: str
    next: list[datetime]
    warnings: tuple[str, ...]
    timezone: str


def preview(
    schedule: str, *, timezone: str | None = None, after: datetime | None = None, count: int = 5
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
    parsed = parse(schedule, zone, after)
    slots: list[datetime] = []
    while len(slots) < count and (slot := parsed.next_after(slots[-1] if slots else after)):
        slots.append(slot)
    return Preview(parsed.cron, parsed.description, slots, parsed.warnings, zone.key)


def host_zone_name() -> str:
    """The host's IANA zone, or "UTC" if it has none."""
    from tzlocal import get_localzone_name

    try:
        with warnings.catch_warnings(action="ignore"):
            return zone_named(get_localzone_name()).key
    except (LookupError, ValueError, OSError):
        return "UTC"
