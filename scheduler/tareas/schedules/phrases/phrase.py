"""What a text says, before any zone or present moment is applied to it."""

from datetime import datetime
from fractions import Fraction
from typing import NamedTuple

from tareas.errors import ScheduleError
from tareas.schedules.phrases.words import Kind, PartOfDay


class Amount(NamedTuple):
    """A length of time. Months and days are kept apart from seconds because they follow the wall clock."""

    months: int = 0
    days: int = 0
    seconds: Fraction = Fraction(0)


class Clock(NamedTuple):
    """A time of day as written: `hour` may still need a part of the day to make it 0 to 23."""

    hour: int
    minute: int = 0  # negative in "ten to nine"
    second: int = 0
    part: PartOfDay | None = None
    fixed: bool = False  # no part of the day can move it, as in "noon" or "09:00"
    bare: bool = False  # nothing but figures, so only "at" makes it a time
    lone: bool = False  # one number, with no minutes
    named: bool = False  # "noon" or "midnight"


class Phrase(NamedTuple):
    """Each clause of the grammar gives one of these, and `merged` adds them up."""

    every: Amount | None = None
    period: int | None = None  # the unit in "every week" or "weekly", which follows the calendar
    times_per: int | None = None
    delay: Amount | None = None
    instant: datetime | None = None
    times: tuple[Clock, ...] = ()
    minutes: tuple[int, ...] = ()
    window: tuple[Clock, Clock] | None = None
    part: PartOfDay | None = None
    weekdays: frozenset[int] = frozenset()
    which: Kind | None = None  # THIS, NEXT, PREVIOUS or THE: one such weekday
    month_days: tuple[int, ...] = ()
    nth_weekdays: tuple[tuple[int, int], ...] = ()
    nth_workdays: tuple[int, ...] = ()
    months: frozenset[int] = frozenset()
    year: int | None = None
    relative_day: int | None = None
    relative_week: int | None = None
    relative_month: int | None = None
    local_date: bool | None = None  # "25/10", which next to an interval could be a list
    except_weekdays: frozenset[int] = frozenset()
    except_months: frozenset[int] = frozenset()
    repeats: bool | None = None
    of_month: bool | None = None
    every_nth: bool | None = None  # "every second monday"
    doubts: tuple[str, ...] = ()  # warnings about how a clause was read

    def said(self) -> set[str]:
        given = {name for name, value in zip(self._fields, self, strict=True) if value or value == 0}
        return given - {"doubts"}

    def merged(self, other: "Phrase") -> "Phrase":
        changes = {name: getattr(other, name) for name in other.said()}
        for name in sorted(self.said() & changes.keys()):
            if changes[name] is not True:
                raise ScheduleError(
                    f"it gives {_LABELS[name]} twice. Put them in one list, as in "
                    '"mon and fri at 9am and 5pm", or make a task for each.'
                )
        return self._replace(**changes, doubts=self.doubts + other.doubts)

    def allow(self, context: str, example: str, *names: str) -> None:
        """Refuses any clause that the caller is not going to use, so that none is ever ignored."""
        if unused := self.said() - {"repeats", "of_month", "every_nth", *names}:
            label = next(_LABELS[name] for name in _LABELS if name in unused)
            dated = unused & {"year", "relative_day", "relative_week", "relative_month", "instant", "delay"}
            dated |= unused & {"month_days"} if self.months else set()
            period = (
                " To limit it to a period, set the options starts and ends." if dated and self.every else ""
            )
            raise ScheduleError(f"{label} cannot go with {context}. Write something like {example}.{period}")


_LABELS = {
    "every": "an interval",
    "period": "an interval",
    "times_per": "a number of runs",
    "delay": "a delay",
    "instant": "an exact instant",
    "relative_day": "a particular day",
    "which": "a particular day",
    "relative_week": "a particular week",
    "relative_month": "a particular month",
    "year": "a year",
    "local_date": "a date in figures",
    "times": "a time of day",
    "minutes": "a minute of the hour",
    "window": "a range of hours",
    "part": "a part of the day",
    "weekdays": "a day of the week",
    "month_days": "a day of the month",
    "nth_weekdays": "a weekday of the month",
    "nth_workdays": "a working day of the month",
    "months": "a month",
    "except_weekdays": "an exception",
    "except_months": "an exception",
}
