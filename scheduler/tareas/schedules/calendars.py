"""A calendar says between which moments, and on which days, a schedule's slots count."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tareas.errors import ScheduleError
from tareas.schedules.cron import Cron
from tareas.schedules.cron_days import DAY, HORIZON
from tareas.schedules.holidays import holidays_in, weekend_in
from tareas.schedules.languages import Language
from tareas.schedules.schedule import Schedule
from tareas.schedules.wall import first_pass

_TICK = timedelta.resolution
_MOST_DATES_LISTED = 3


class Calendar(NamedTuple):
    """The task options of these names, once checked. Whoever keeps the runs counts them for `max_runs`."""

    starts: str | None = None
    ends: str | None = None
    max_runs: int | None = None
    skip_dates: tuple[str, ...] = ()
    holidays: str | None = None

    def start(self, zone: ZoneInfo) -> datetime | None:
        return _instant(self.starts, zone) if self.starts else None

    def end(self, zone: ZoneInfo) -> datetime | None:
        """The last instant that counts."""
        if self.ends and "T" not in self.ends:
            return _midnight(date.fromisoformat(self.ends) + DAY, zone) - _TICK
        return _instant(self.ends, zone) if self.ends else None

    def day_off(self, day: date) -> str | None:
        """Why nothing runs on this day, as words that follow its date in a sentence."""
        if day.isoformat() in self.skip_dates:
            return "is in skip_dates"
        name = self.holidays and holidays_in(self.holidays, day.year).get(day)
        return f"is a holiday in {self.holidays} ({name})" if name else None

    def is_not_worked(self, day: date) -> bool:
        return day.isoweekday() % 7 in weekend_in(self.holidays, day.year) or bool(self.day_off(day))

    def apply(self, schedule: Schedule, zone: ZoneInfo, *, used_up_at: datetime | None = None) -> Schedule:
        """`used_up_at` is the slot that made the last of `max_runs`."""
        if isinstance(schedule, OnCalendar):
            schedule = schedule.plain
        return schedule if self == NO_CALENDAR else OnCalendar(schedule, self, zone, used_up_at)


NO_CALENDAR = Calendar()


class OnCalendar(Schedule):
    """The slots of a schedule that a calendar allows. The stored form is that of the schedule alone."""

    def __init__(
        self, plain: Schedule, calendar: Calendar, zone: ZoneInfo, used_up_at: datetime | None
    ) -> None:
        self.plain, self.calendar, self.zone = plain, calendar, zone
        self.once, self.manual, self.language = plain.once, plain.manual, plain.language
        self.warnings = plain.warnings
        if plain.manual and (calendar.max_runs or calendar.skip_dates or calendar.holidays):
            self.warnings += ("max_runs, skip_dates and holidays need slots, and a manual task has none.",)
        self.start, end = calendar.start(zone), calendar.end(zone)
        if self.start and end and end < self.start:
            raise ScheduleError(f"ends ({calendar.ends}) is before starts ({calendar.starts}). Change one.")
        self.end = min(filter(None, (end, used_up_at)), default=None)
        has_days_off = calendar.holidays or calendar.skip_dates
        self._slots = (
            plain.around(calendar.is_not_worked) if has_days_off and isinstance(plain, Cron) else plain
        )

    @property
    def cron(self) -> str | None:
        return self.plain.cron

    def pattern(self, say: Language) -> str:
        # With a start, that is what an interval counts from.
        lead = self.plain.pattern(say) + ("" if self.start else self.plain.origin(say))
        return lead if self.manual else ", ".join([lead, *self._limits(say)])

    def _limits(self, say: Language) -> Iterator[str]:
        starts, ends, max_runs, skip_dates, holidays = self.calendar
        if starts:
            yield f"{say('starting on', 'a partir del')} {starts.replace('T', ' ')}"
        if ends:
            yield f"{say('ending on', 'terminando el')} {ends.replace('T', ' ')}"
        if holidays:
            yield f"{say('except holidays in', 'excepto festivos de')} {holidays}"
        if len(skip_dates) > _MOST_DATES_LISTED:
            yield say(f"skipping {len(skip_dates)} dates", f"omitiendo {len(skip_dates)} fechas")
        elif skip_dates:
            yield f"{say('skipping', 'omitiendo')} {say.listed(skip_dates)}"
        if max_runs == 1:
            yield say("at most once", "una vez como máximo")
        elif max_runs:
            yield say(f"at most {max_runs} times", f"{max_runs} veces como máximo")

    def next_after(self, instant: datetime) -> datetime | None:
        begin = max(instant, self.start - _TICK) if self.start else instant
        slot = self._slots.next_after(begin)
        while slot and not (self.end and slot > self.end):
            day = slot.astimezone(self.zone).date()
            if not self.calendar.day_off(day):
                return slot
            if slot - begin > HORIZON:
                break
            slot = self._slots.next_after(max(slot, _midnight(day + DAY, self.zone) - _TICK))
        return None

    def last_until(self, instant: datetime) -> datetime | None:
        begin = min(instant, self.end) if self.end else instant
        slot = self._slots.last_until(begin)
        while slot and not (self.start and slot < self.start):
            day = slot.astimezone(self.zone).date()
            if not self.calendar.day_off(day):
                return slot
            if begin - slot > HORIZON:
                break
            slot = self._slots.last_until(min(slot, _midnight(day, self.zone)) - _TICK)
        return None

    def shortest_gap(self, now: datetime) -> timedelta | None:
        return self.plain.shortest_gap(now)

    def dump(self) -> str:
        return self.plain.dump()

    def why_not(self, slot: datetime) -> str | None:
        """Why a slot of the schedule alone does not count, as a sentence."""
        calendar, day = self.calendar, slot.astimezone(self.zone).date()
        if self.start and slot < self.start:
            return f"That is before it starts: starts is {calendar.starts}."
        if self.end and slot > self.end:
            return f"It has ended by then: {self.why_ended()}."
        off = calendar.day_off(day)
        return off and f"{day} {off}."

    def why_ended(self) -> str:
        """Why no slot is left."""
        if self.end != self.calendar.end(self.zone):
            return f"it has reached max_runs, which is {self.calendar.max_runs}"
        if self.calendar.ends:
            return f"ends is {self.calendar.ends}, and no slot is left until then"
        given = [name for name in ("starts", "skip_dates", "holidays") if getattr(self.calendar, name)]
        return f"no slot is left by {' and '.join(given) or 'the schedule'}"


def _midnight(day: date, zone: ZoneInfo) -> datetime:
    return first_pass(datetime.combine(day, time()), zone)


def _instant(text: str, zone: ZoneInfo) -> datetime:
    given = datetime.fromisoformat(text)
    return given.astimezone(UTC) if given.tzinfo else first_pass(given, zone)
