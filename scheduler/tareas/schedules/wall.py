"""Wall-clock time (a naive datetime) and the real instants at which a zone shows it."""

from calendar import monthrange
from datetime import MAXYEAR, MINYEAR, UTC, datetime, timedelta
from zoneinfo import ZoneInfo

_SECOND = timedelta(seconds=1)


def wall_time(instant: datetime, zone: ZoneInfo) -> datetime:
    local = instant.astimezone(zone)
    return datetime.combine(local.date(), local.time())


def _both_readings(wall: datetime, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """`wall` under the offsets before and after a clock change; equal on any ordinary day."""
    before = datetime.combine(wall, (wall.replace(fold=0) if wall.fold else wall).time(), zone)
    return before.astimezone(UTC), before.replace(fold=1).astimezone(UTC)


def passes(wall: datetime, zone: ZoneInfo) -> tuple[datetime, ...]:
    """Each instant that shows `wall`: none if the clocks skip it, two if they repeat it."""
    before, after = _both_readings(wall, zone)
    if before == after:
        return (before,)
    return (before, after) if before < after else ()


def first_pass(wall: datetime, zone: ZoneInfo) -> datetime:
    """Debian cron's rule: a repeated time counts once, and a skipped one falls at the end of the gap."""
    before, after = _both_readings(wall, zone)
    if before <= after:
        return before
    # zoneinfo does not list its transitions, so the one between the two readings is bisected.
    early, late = after.replace(microsecond=0), before.replace(microsecond=0)
    new_offset = late.astimezone(zone).utcoffset()
    while late - early > _SECOND:
        middle = early + (late - early) // _SECOND // 2 * _SECOND
        if middle.astimezone(zone).utcoffset() == new_offset:
            late = middle
        else:
            early = middle
    return late


def repeat_shift(wall: datetime, zone: ZoneInfo) -> timedelta:
    """How far the clocks go back, if an existing `wall` is repeated; otherwise zero."""
    before, after = _both_readings(wall, zone)
    return after - before


def add_months(wall: datetime, months: int) -> datetime:
    """The same day and time some months on, or the last day of a month that is too short."""
    year, month = divmod(wall.year * 12 + wall.month - 1 + months, 12)
    if not MINYEAR <= year <= MAXYEAR:
        raise OverflowError("date value out of range")
    return wall.replace(year=year, month=month + 1, day=min(wall.day, monthrange(year, month + 1)[1]))
