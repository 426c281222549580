"""Writes a phrase's days and times as cron fields."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import time
from itertools import groupby

from tareas.errors import ScheduleError
from tareas.schedules.phrases.phrase import Phrase
from tareas.schedules.phrases.words import LAST

ALL_WEEKDAYS = frozenset(range(7))
ALL_MONTHS = frozenset(range(1, 13))


def number_list(numbers: Iterable[int]) -> str:
    """Such as "1-5" or "0,6"."""
    parts: list[str] = []
    for _, group in groupby(enumerate(sorted(set(numbers))), lambda pair: pair[1] - pair[0]):
        run = [number for _, number in group]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else map(str, run)
    return ",".join(parts)


def clock_fields(times: Iterable[time]) -> list[str]:
    """Minute and hour fields for exactly these times: one pair for the hours that share their minutes."""
    minutes_of: dict[int, set[int]] = defaultdict(set)
    for clock in sorted(times):
        if clock.second:
            raise ScheduleError(f'a repeating time cannot have seconds. Write "{clock:%H:%M}".')
        minutes_of[clock.hour].add(clock.minute)
    hours_of: dict[str, list[int]] = defaultdict(list)
    for hour, minutes in minutes_of.items():
        hours_of[_minute_field(sorted(minutes))].append(hour)
    return [f"{minutes} {number_list(hours)}" for minutes, hours in hours_of.items()]


def _minute_field(minutes: list[int]) -> str:
    # A star would change what happens when the clocks change, so a step is written on a range.
    if len(minutes) > 4 and minutes[1] - minutes[0] > 1:
        step = minutes[1] - minutes[0]
        if minutes == list(range(minutes[0], minutes[-1] + 1, step)):
            return f"{minutes[0]}-{minutes[-1]}/{step}"
    return number_list(minutes)


def allowed(named: frozenset[int], excepted: frozenset[int], everything: frozenset[int]) -> frozenset[int]:
    left = (named or everything) - excepted
    if not left:
        raise ScheduleError("the exception leaves no day to run on. Remove it, or name more days.")
    return left


def day_fields(phrase: Phrase) -> str:
    """The day of month, month and day of week fields."""
    by_month = phrase.month_days or phrase.nth_workdays
    kinds = (by_month, phrase.nth_weekdays, phrase.weekdays or phrase.except_weekdays)
    if sum(map(bool, kinds)) > 1:
        raise ScheduleError(
            "days of the week and days of the month cannot be combined. "
            'Use one kind, or name a weekday of the month, as in "first monday of the month".'
        )
    days = [number_list(day for day in phrase.month_days if day != LAST)]
    days += ["L"] * (LAST in phrase.month_days)
    days += sorted({"LW" if nth == LAST else "1W" for nth in phrase.nth_workdays})
    nths = sorted({f"L{day}" if nth == LAST else f"{day}#{nth}" for nth, day in phrase.nth_weekdays})
    weekdays = allowed(phrase.weekdays, phrase.except_weekdays, ALL_WEEKDAYS)
    months = allowed(phrase.months, phrase.except_months, ALL_MONTHS)
    return " ".join(
        (
            ",".join(filter(None, days)) or "*",
            "*" if months == ALL_MONTHS else number_list(months),
            ",".join(nths) or ("*" if weekdays == ALL_WEEKDAYS else number_list(weekdays)),
        )
    )
