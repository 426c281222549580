"""Cron's "W", the business day nearest to a date, on a calendar that has its own weekend and days off."""

from calendar import monthrange
from collections.abc import Callable
from datetime import date, datetime, time

from tareas.schedules.cron_days import CronDays
from tareas.schedules.wall import add_months

DayOff = Callable[[date], object]


class BusinessDays(CronDays):
    __slots__ = ("_day_off",)

    def __init__(self, days: CronDays, day_off: DayOff) -> None:
        super().__init__(*days.text.split())
        self._day_off = day_off

    def _by_term(self, term: str, start: date, forward: bool) -> date:
        if not term.endswith("w"):
            return super()._by_term(term, start, forward)
        month = datetime.combine(start.replace(day=1), time())
        while True:
            day = self._in_month(month.date(), int(term[:-1]))
            if day and (day >= start if forward else day <= start):
                return day
            month = add_months(month, 1 if forward else -1)

    def _in_month(self, first: date, wanted: int) -> date | None:
        days = [first.replace(day=n + 1) for n in range(monthrange(first.year, first.month)[1])]
        worked = [day for day in days if not self._day_off(day)]
        return min(worked, key=lambda day: abs(day.day - wanted), default=None)
