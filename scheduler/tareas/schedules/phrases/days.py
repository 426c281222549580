"""The clauses about days of the week, and about days counted from today."""

from tareas.errors import ScheduleError
from tareas.schedules.phrases.dates import days_after_month, month_names
from tareas.schedules.phrases.phrase import Amount, Phrase
from tareas.schedules.phrases.reader import Reader
from tareas.schedules.phrases.words import BUSINESS_DAYS, DAY, USE_SKIP_DATES, Kind, PartOfDay
from tareas.schedules.text import quoted

_DAY_NAMES = (Kind.WEEKDAY, Kind.WEEKDAYS, Kind.DAY_SET)
WEEKLY_WARNING = 'This repeats every week. To run once, write "next" before the day.'
_TIME_ENDS = (Kind.NUMBER, Kind.CLOCK, Kind.DAY_PART, Kind.NAMED_HOUR, Kind.FRACTION, Kind.SHARP)
_DATE_STARTS = (Kind.MONTH_NAME, Kind.DATE, Kind.LOCAL_DATE, Kind.ORDINAL, Kind.THE, Kind.RELATIVE_WEEK)


def weekdays(reader: Reader) -> Phrase | None:
    if between := reader.attempt(_between):
        return Phrase(weekdays=between, repeats=True)
    of_day = reader.token().text == "del" and reader.sees(*_TIME_ENDS, ahead=-1)
    if span := reader.skip(Kind.FROM):
        reader.skip(Kind.THE)
        # "from monday" alone would be a start date, but "a las 9 del lunes" is not.
        if not (of_day or (reader.sees(Kind.TO, ahead=1) and reader.sees(*_DAY_NAMES, Kind.THE, ahead=2))):
            return None
    only = reader.sees(Kind.ONLY)
    on = reader.skip(Kind.ON, Kind.DURING) or of_day
    weeks = reader.attempt(_every_so_many)
    every = weeks is not None or reader.skip(Kind.EVERY, Kind.THE_PLURAL)
    if other := not weeks and reader.skip(Kind.OTHER):
        weeks = 2
    the = not every and reader.skip(Kind.THE)
    which = _which(reader)
    plural = reader.sees(Kind.WEEKDAYS, Kind.DAY_SET)
    doubts = []
    if not span and reader.token(1).text in ("until", "till", "hasta"):
        doubts.append("That is read as a range of days in every week. For a last day, set the option ends.")
    start, days = reader.position, _day_list(reader)
    if not days:
        return None
    if reader.position == start + 1:
        doubts.clear()
    if other and len(days) > 2:
        doubts.append(
            'This runs on all of those days, every other week. For alternate days, write "every 2 days".'
        )
    which = which or _which(reader, after=True)
    repeats = every or other or (not which and (plural or len(days) > 1))
    # "only on" is how cron is put into words, but "only on friday july 4" is one day.
    if only and not (repeats or which or the or reader.sees(*_DATE_STARTS)):
        repeats = True
        doubts.append(WEEKLY_WARNING)
    if which is None and (on or the) and not repeats:
        which = Kind.THE
    return Phrase(
        weekdays=days,
        which=which,
        repeats=repeats or None,
        every=Amount(days=7 * weeks) if weeks else None,
        doubts=tuple(doubts),
    )


def _every_so_many(reader: Reader) -> int | None:
    """The start of "every 3 fridays". "cada 2 mar" is a date, and "every 3 mon" can be months."""
    count = reader.take(Kind.NUMBER) if reader.skip(Kind.EVERY) else None
    named = reader.sees(Kind.WEEKDAY, Kind.WEEKDAYS) and not reader.sees(Kind.MONTH_NAME)
    return count if named and count and count <= 52 and reader.token().text != "mon" else None


def relative_week(reader: Reader) -> Phrase | None:
    reader.skip(Kind.OF)
    reader.skip(Kind.THE)
    week = reader.take(Kind.RELATIVE_WEEK)
    return None if week is None else Phrase(relative_week=week)


def nights(reader: Reader) -> Phrase | None:
    reader.skip(Kind.ON, Kind.EVERY)
    mask = reader.take(Kind.NIGHT_SET)
    return Phrase(weekdays=_days_in(mask), part=PartOfDay.NIGHT, repeats=True) if mask else None


def exception(reader: Reader) -> Phrase | None:
    rest = reader.rest
    if not reader.skip(Kind.EXCEPT):
        return None
    reader.skip(Kind.ON, Kind.DURING, Kind.FROM)
    reader.skip(Kind.THE, Kind.THE_PLURAL)
    if days := _day_list(reader):
        return Phrase(except_weekdays=days, repeats=True)
    months = month_names(reader)
    if months and reader.attempt(days_after_month) is not None:
        raise ScheduleError(f"{quoted(rest)} {USE_SKIP_DATES}")
    return Phrase(except_months=months, repeats=True) if months else None


def relative_day(reader: Reader) -> Phrase | None:
    if reader.skip(Kind.NOW):
        return Phrase(delay=Amount())
    # As in "a las 7 de hoy". At the start, "de hoy" opens a period.
    if reader.sees(*_TIME_ENDS, ahead=-1):
        reader.skip(Kind.OF)
    if (night := reader.take(Kind.RELATIVE_NIGHT)) is not None:
        return Phrase(relative_day=night, part=PartOfDay.NIGHT)
    day = reader.take(Kind.RELATIVE_DAY)
    return None if day is None else Phrase(relative_day=day)


def _which(reader: Reader, *, after: bool = False) -> Kind | None:
    kinds = (Kind.NEXT, Kind.PREVIOUS) if after else (Kind.THIS, Kind.NEXT, Kind.PREVIOUS)
    return next((kind for kind in kinds if reader.skip(kind)), None)


def _day_list(reader: Reader) -> frozenset[int]:
    if reader.sees(*_DAY_NAMES, ahead=1):
        reader.skip_unit(DAY)
    days: set[int] = set()
    # A space is enough between names, as in "mon wed fri".
    while found := reader.series(_day_range, Kind.ON, Kind.EVERY, Kind.THE, Kind.THE_PLURAL):
        # In "weekdays monday" the second word narrows the first or adds to it; neither is sure.
        if days and (len(found[0]) > 1 or len(found[0] | days) == len(days)):
            return frozenset()
        days.update(*found)
    return frozenset(days)


def _day(reader: Reader) -> int | None:
    day = reader.take(Kind.WEEKDAY)
    return reader.take(Kind.WEEKDAYS) if day is None else day


def _days_in(mask: int) -> frozenset[int]:
    return frozenset(day for day in range(7) if mask >> day & 1)


def _day_range(reader: Reader) -> frozenset[int] | None:
    if mask := reader.take(Kind.DAY_SET):
        return frozenset(range(7)) - reader.weekend if mask == BUSINESS_DAYS else _days_in(mask)
    first = _day(reader)
    if first is None:
        return None
    last = reader.attempt(_range_end)
    # "mon-wed-fri" is a list, which the dashes would turn into a range.
    if last is not None and (third := reader.attempt(_range_end)) is not None:
        return frozenset((first, last, third))
    return _from_to(first, first if last is None else last)


def _range_end(reader: Reader) -> int | None:
    if not reader.skip(Kind.TO):
        return None
    reader.skip(Kind.THE)
    return _day(reader)


def _between(reader: Reader) -> frozenset[int] | None:
    if not reader.skip(Kind.BETWEEN) or (first := _day(reader)) is None or not reader.skip(Kind.AND):
        return None
    last = _day(reader)
    return None if last is None else _from_to(first, last)


def _from_to(first: int, last: int) -> frozenset[int]:
    return frozenset((first + step) % 7 for step in range((last - first) % 7 + 1))
