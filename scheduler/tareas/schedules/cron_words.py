"""Cron explained to a person: what it says, and where that may surprise."""

from collections.abc import Sequence
from functools import lru_cache

from tareas.schedules.cron_fields import Field, terms
from tareas.schedules.cron_line import CronLine
from tareas.schedules.text import listed

_SHORTEST_MONTHS = {2: 28, 4: 30, 6: 30, 9: 30, 11: 30}
_MOST_TIMES_LISTED = 12


def describe(lines: Sequence[CronLine]) -> str:
    days = _descriptor(f"0 0 {lines[0].days.text}").removeprefix("At 00:00")
    times = sorted({(hour, minute) for line in lines for hour in line.hours for minute in line.minutes})
    if len(times) <= _MOST_TIMES_LISTED and not any(line.follows_clock for line in lines):
        return f"At {listed([f'{hour:02}:{minute:02}' for hour, minute in times])}{days or ', every day'}"
    clocks = [_descriptor(" ".join(line.text.split()[:2]) + " * * *") for line in lines]
    return ", and ".join([clocks[0], *(clock[0].lower() + clock[1:] for clock in clocks[1:])]) + days


@lru_cache(maxsize=4096)
def _descriptor(expression: str) -> str:
    from cron_descriptor import ExpressionDescriptor, Options  # type: ignore[import-untyped, unused-ignore]

    options = Options()
    options.locale_code = "en_US"
    options.use_24hour_time_format = True
    fields = [",".join(terms(field, text)) for field, text in zip(Field, expression.split(), strict=True)]
    return str(ExpressionDescriptor(" ".join(fields).upper().replace("31W", "LW"), options).get_description())


def surprises(line: CronLine) -> list[str]:
    minute, hour, day, _, _ = line.text.split()
    found = []
    for field, text, period in ((Field.MINUTE, minute, "hour"), (Field.HOUR, hour, "day")):
        if text.startswith("*/") and text[2:].isdigit() and field.size % int(text[2:]):
            found.append(
                f'"{text}" starts again each {period}, so its gaps are uneven. '
                f'For even gaps write "every {text[2:]} {field.units}".'
            )
    if line.days.either:
        found.append("With both a day of month and a day of week, cron runs on a day that matches either.")
    days = terms(Field.DAY, day)
    latest = max((int(term) for term in days if term.isdigit()), default=0)
    if latest > 28 and "l" not in days:
        if line.days.months == (2,) and latest == 29:
            found.append("29 February comes only in leap years.")
        elif any(_SHORTEST_MONTHS.get(month, 31) < latest for month in line.days.months):
            found.append(
                f"Short months have no day {latest} and are skipped. "
                'To run in every month write "last day of the month".'
            )
    return found
