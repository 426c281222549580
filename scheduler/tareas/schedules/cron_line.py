"""One five-field cron expression, in wall-clock time and then in a zone."""

from bisect import bisect_left, bisect_right
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tareas.errors import ScheduleError
from tareas.schedules.cron_days import DAY, HORIZON, cron_days
from tareas.schedules.cron_fields import Field, values
from tareas.schedules.wall import first_pass, passes, repeat_shift, wall_time

_MINUTE = timedelta(minutes=1)


class CronLine:
    __slots__ = ("days", "follows_clock", "hours", "minutes", "text")

    def __init__(self, text: str) -> None:
        fields = text.split()
        if len(fields) != 5:
            extra = ' There is no field for seconds or years; for seconds write "every 30s".'
            raise ScheduleError(
                f"cron has five fields (minute, hour, day of month, month, day of week) and this has "
                f'{len(fields)}. An example is "0 9 * * 1-5".{extra if len(fields) > 5 else ""}'
            )
        minute, hour, day, month, weekday = fields
        self.text = text
        self.minutes = values(Field.MINUTE, minute)
        self.hours = values(Field.HOUR, hour)
        self.days = cron_days(day, month, weekday)
        # Debian cron's test for a job that runs whenever the clock matches, rather than once per set time.
        self.follows_clock = minute[0] == "*" or hour[0] == "*"

    def next_after(self, instant: datetime, zone: ZoneInfo) -> datetime | None:
        wall = wall_time(instant, zone)
        found = self._scan_forward(wall, instant, zone)
        if self.follows_clock and not wall.fold and (shift := repeat_shift(wall, zone)):
            # The clocks are about to go back, so wall times already seen come round again.
            again = self._scan_forward(wall - shift, instant, zone)
            return min(filter(None, (found, again)), default=None)
        return found

    def last_until(self, instant: datetime, zone: ZoneInfo) -> datetime | None:
        wall = wall_time(instant, zone)
        found = self._scan_back(wall, instant, zone)
        if wall.fold:
            # The clocks have just gone back, so later wall times have already been seen.
            earlier = self._scan_back(wall + repeat_shift(wall, zone), instant, zone)
            return max(filter(None, (found, earlier)), default=None)
        return found

    def _slots(self, wall: datetime, zone: ZoneInfo) -> tuple[datetime, ...]:
        return passes(wall, zone) if self.follows_clock else (first_pass(wall, zone),)

    def _scan_forward(self, start: datetime, instant: datetime, zone: ZoneInfo) -> datetime | None:
        wall = self._wall_from(start + _MINUTE)
        while wall and wall - start < HORIZON:
            for slot in self._slots(wall, zone):
                if slot > instant:
                    return slot
            wall = self._wall_from(wall + _MINUTE)
        return None

    def _scan_back(self, start: datetime, instant: datetime, zone: ZoneInfo) -> datetime | None:
        wall = self._wall_until(start)
        while wall and start - wall < HORIZON:
            for slot in reversed(self._slots(wall, zone)):
                if slot <= instant:
                    return slot
            wall = self._wall_until(wall - _MINUTE)
        return None

    def _wall_from(self, wall: datetime) -> datetime | None:
        """The first match in or after the minute of `wall`."""
        today, hours, minutes = wall.date(), self.hours, self.minutes
        hour, minute = bisect_left(hours, wall.hour), 0
        if hour < len(hours) and hours[hour] == wall.hour:
            minute = bisect_left(minutes, wall.minute)
            if minute == len(minutes):
                hour, minute = hour + 1, 0
        day = self.days.nearest(today if hour < len(hours) else today + DAY, True)
        return self._at(day, hour, minute) if day == today else self._at(day, 0, 0)

    def _wall_until(self, wall: datetime) -> datetime | None:
        """The last match in or before the minute of `wall`."""
        today, hours = wall.date(), self.hours
        hour, minute = bisect_right(hours, wall.hour) - 1, -1
        if hour >= 0 and hours[hour] == wall.hour:
            minute = bisect_right(self.minutes, wall.minute) - 1
            if minute < 0:
                hour -= 1
        day = self.days.nearest(today if hour >= 0 else today - DAY, False)
        return self._at(day, hour, minute) if day == today else self._at(day, -1, -1)

    def _at(self, day: date | None, hour_index: int, minute_index: int) -> datetime | None:
        if day is None:
            return None
        return datetime.combine(day, time(self.hours[hour_index], self.minutes[minute_index]))
