"""The clauses about the calendar: "on the 15th", "last friday of the month", "4 July 2030", ISO dates."""

import re
from datetime import date, datetime, timedelta

from tareas.errors import ScheduleError
from tareas.schedules.phrases.phrase import Phrase
from tareas.schedules.phrases.reader import Reader
from tareas.schedules.phrases.words import BUSINESS_DAYS, DAY, LAST, MONTH, WORKDAYS, YEAR, Kind
from tareas.schedules.text import quoted

_NOT_A_DAY = (Kind.DAY_PART, Kind.SHARP)


def iso(reader: Reader) -> Phrase | None:
    reader.skip(Kind.ON, Kind.AT)
    reader.skip(Kind.THE)
    text = reader.token().text
    try:
        if reader.skip(Kind.DATE):
            day = date(*map(int, re.split("[-/]", text)))
            return Phrase(year=day.year, months=frozenset({day.month}), month_days=(day.day,))
        if not reader.skip(Kind.INSTANT):
            return None
        instant = datetime.fromisoformat(re.sub(" ?(UTC|GMT|Z)$| (?=[+-])", _offset, text.upper()))
        # No zone is that far out: "09:00-17:00" is a range of hours.
        if abs(instant.utcoffset() or timedelta(0)) > timedelta(hours=14):
            raise ValueError("no zone has that offset")
    except ValueError as error:
        raise ScheduleError(
            f'"{text}" is not a real date and time ({error}). An example is "2030-07-01 09:00".'
        ) from None
    return Phrase(instant=instant)


def local_date(reader: Reader) -> Phrase | None:
    """As in "25/10" or "10/25/2030": only where the figures leave one way to read them."""
    reader.skip(Kind.ON, Kind.OF)
    reader.skip(Kind.THE)
    text = reader.token().text
    is_fraction = reader.sees(Kind.FRACTION) and reader.sees(
        Kind.UNIT, Kind.OF, Kind.ONE, Kind.PAST, Kind.BEFORE, ahead=1
    )
    if is_fraction or not reader.skip(Kind.LOCAL_DATE):
        return None
    if text == "24/7":
        raise ScheduleError('"24/7" can be a date, or mean always. Leave it out, or write "july 24".')
    first, second, *year = map(int, re.split("[-/.]", text))
    month, day = sorted((first, second))
    if month < day <= 12 or not all(1900 <= number <= 9999 for number in year):
        raise ScheduleError(
            f"{quoted(text)} is a different date in different countries. "
            'Write the year first, as in "2030-04-03", or name the month.'
        )
    if not (1 <= month <= 12 and day <= 31):
        raise ScheduleError(f'{quoted(text)} is not a real date. An example is "2030-07-01".')
    return Phrase(months=frozenset({month}), month_days=(day,), year=min(year, default=None), local_date=True)


def weekday_and_day(reader: Reader) -> Phrase | None:
    """As in "viernes 18 a las 16". Without a time after it, the number could be the hour."""
    reader.skip(Kind.ON)
    reader.skip(Kind.THE)
    weekday, day = reader.take(Kind.WEEKDAY), reader.take(Kind.NUMBER)
    # "lunes 9 a 17" is a range of hours, and "mar 15" can be in March.
    timed = reader.sees(Kind.AT, Kind.CLOCK) and reader.token().text != "a"
    if weekday is None or not (day and day <= 31 and timed) or reader.sees(Kind.MONTH_NAME, ahead=-2):
        return None
    return Phrase(weekdays=frozenset({weekday}), month_days=(day,), which=Kind.THE)


def relative_month(reader: Reader) -> Phrase | None:
    reader.skip(Kind.OF)
    reader.skip(Kind.THE)
    month = reader.take(Kind.RELATIVE_MONTH)
    return None if month is None else Phrase(relative_month=month)


def _offset(match: re.Match[str]) -> str:
    return "Z" if match[1] else ""


def month_first(reader: Reader) -> Phrase | None:
    """As in "july 4th", "in july", "from june to august"."""
    span = reader.skip(Kind.FROM)
    # "from july" alone would be a start date.
    if span and not reader.sees(Kind.TO, ahead=1):
        return None
    reader.skip(Kind.ON, Kind.DURING)
    every = reader.skip(Kind.EVERY)
    also_weekday = reader.sees(Kind.WEEKDAY)
    months = month_names(reader)
    if not months or also_weekday:
        return None
    days = () if span else reader.attempt(days_after_month) or ()
    return Phrase(months=months, month_days=days, year=reader.attempt(_year), repeats=every or None)


def day_first(reader: Reader) -> Phrase | None:
    """As in "on the 1st and 15th", "el 4 de julio", "first monday of the month", "end of each month"."""
    announced = reader.skip(Kind.ON)
    at = not announced and reader.skip(Kind.AT)
    # "from the 4th" would be a start date, but "a las 9 del 4 de julio" is not.
    span = reader.sees(Kind.FROM) and not reader.sees(Kind.OF)
    reader.skip(Kind.FROM)
    announced |= reader.sees(Kind.ALL_THE) and reader.sees(Kind.NUMBER, ahead=1)
    every = reader.skip(Kind.EVERY)
    plural = reader.skip(Kind.THE_PLURAL)
    if reader.sees(Kind.THE_HOUR):
        return None
    announced |= plural | reader.skip(Kind.THE)
    named = reader.skip_unit(DAY)
    ordinal, in_figures = reader.sees(Kind.ORDINAL), reader.token().text[:1].isdigit()
    if span and not reader.sees(Kind.TO, ahead=1):
        return None
    edge = reader.take(Kind.MONTH_EDGE)
    numbers = (edge,) if edge else _day_numbers(reader)
    if not numbers or (at and not edge):
        return None
    found = (reader.attempt(lambda r: _nth(r, numbers)) if ordinal else None) or Phrase(month_days=numbers)
    says_day = ordinal and bool(found.month_days) and reader.skip_unit(DAY)
    anchor = reader.attempt(_which_months) or reader.attempt(relative_month)
    if anchor is None and found.month_days:
        is_a_day = announced or named or says_day or (ordinal and in_figures)
        # "every 2nd day" and "every 2nd week" are intervals.
        is_interval = every and numbers != (LAST,) and (says_day or reader.sees(Kind.UNIT))
        if edge or is_interval or not is_a_day:
            return None
    if wrong := [day for day in found.month_days if day != LAST and not 1 <= day <= 31]:
        raise ScheduleError(f'a month has no day {wrong[0]}. Use 1 to 31, or "last day of the month".')
    every_nth = every and any(nth > 1 for nth, _ in found.nth_weekdays)
    found = found._replace(repeats=every or plural or None, every_nth=every_nth or None)
    return found.merged(anchor) if anchor else found


def month_names(reader: Reader) -> frozenset[int]:
    return frozenset().union(*reader.series(_month_range, Kind.DURING))


def _month_range(reader: Reader) -> frozenset[int] | None:
    first = last = reader.take(Kind.MONTH_NAME)
    if reader.sees(Kind.TO) and reader.sees(Kind.MONTH_NAME, ahead=1):
        reader.skip(Kind.TO)
        last = reader.take(Kind.MONTH_NAME)
    if first is None or last is None:
        return None
    return frozenset((first + step - 1) % 12 + 1 for step in range((last - first) % 12 + 1))


def _which_months(reader: Reader) -> Phrase | None:
    joined = reader.skip(Kind.OF, Kind.DURING)
    every = reader.skip(Kind.EVERY)
    if joined and not every:
        reader.skip(Kind.THE)
    if (joined or every) and reader.skip_unit(MONTH):
        return Phrase(of_month=True, repeats=True)
    if joined and every and reader.sees(Kind.NUMBER, Kind.OTHER):
        # The rest of "of every 3 months" is left to the rule for intervals.
        reader.position -= 1
        return Phrase(of_month=True, repeats=True)
    # "de mar a vie" is Tuesday to Friday.
    if reader.sees(Kind.TO, ahead=1) and reader.sees(Kind.WEEKDAY, ahead=2):
        return None
    months = month_names(reader)
    if not months:
        return None
    every |= bool(reader.attempt(_of_every_year))
    return Phrase(months=months, year=reader.attempt(_year), repeats=every or None)


def _of_every_year(reader: Reader) -> bool | None:
    return (reader.skip(Kind.OF) and reader.skip(Kind.EVERY) and reader.skip_unit(YEAR)) or None


def _year(reader: Reader) -> int | None:
    reader.skip(Kind.COMMA, Kind.OF)
    text = reader.token().text
    return reader.take(Kind.NUMBER) if len(text) == 4 and text.isdigit() and text >= "1900" else None


def days_after_month(reader: Reader) -> tuple[int, ...] | None:
    reader.skip(Kind.THE)
    days = _day_numbers(reader)
    return days if days and all(1 <= day <= 31 for day in days) else None


def _day_numbers(reader: Reader) -> tuple[int, ...]:
    return tuple(day for days in reader.series(_day_range, Kind.ON, Kind.THE) for day in days)


def _day_number(reader: Reader) -> int | None:
    if reader.sees(Kind.NUMBER, ahead=1):
        reader.skip_unit(DAY)
    if (ordinal := reader.take(Kind.ORDINAL)) is not None:
        return ordinal
    number = reader.take(Kind.NUMBER)
    unit = reader.token().meanings.get(Kind.UNIT)
    return None if number is None or number > 99 or unit or reader.sees(*_NOT_A_DAY) else number


def _day_range(reader: Reader) -> range | None:
    first = _day_number(reader)
    if first is None:
        return None
    last = reader.attempt(_range_end)
    if last is None:
        return range(first, first + 1)
    return range(first, last + 1) if 0 < first < last <= 31 else None


def _range_end(reader: Reader) -> int | None:
    # "el 1 a las 9" is a day and a time; "del 1 al 9" is a range of days.
    if reader.token().text.startswith("a") and reader.token().text != "al":
        return None
    if not reader.skip(Kind.TO):
        return None
    reader.skip(Kind.THE)
    return _day_number(reader)


def _nth(reader: Reader, numbers: tuple[int, ...]) -> Phrase | None:
    if reader.token().meanings.get(Kind.DAY_SET) in (WORKDAYS, BUSINESS_DAYS):
        reader.skip(Kind.DAY_SET)
        if not set(numbers) <= {1, LAST}:
            raise ScheduleError('only the "first" and "last" working day of the month can be named.')
        return Phrase(nth_workdays=numbers)
    weekdays = reader.series(_weekday)
    if not weekdays:
        return None
    if wrong := [nth for nth in numbers if nth != LAST and not 1 <= nth <= 5]:
        raise ScheduleError(f'a month has no weekday number {wrong[0]}. Use "first" to "fifth", or "last".')
    found = tuple((nth, weekday) for nth in numbers for weekday in weekdays)
    further = reader.attempt(_further_nth)
    return Phrase(nth_weekdays=found + (further or ()))


def _further_nth(reader: Reader) -> tuple[tuple[int, int], ...] | None:
    """The second half of "first monday and last friday"."""
    if not reader.skip(Kind.COMMA) | reader.skip(Kind.AND):
        return None
    reader.skip(Kind.THE)
    found = _nth(reader, _day_numbers(reader)) if reader.sees(Kind.ORDINAL) else None
    return found.nth_weekdays if found and found.nth_weekdays else None


def _weekday(reader: Reader) -> int | None:
    weekday = reader.take(Kind.WEEKDAY)
    return reader.take(Kind.WEEKDAYS) if weekday is None else weekday
