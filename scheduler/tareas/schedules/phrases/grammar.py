"""A phrase is a run of clauses in any order. Every token must belong to one."""

from collections.abc import Callable
from functools import cache, lru_cache

from tareas.errors import ScheduleError
from tareas.schedules.holidays import USUAL_WEEKEND
from tareas.schedules.phrases import dates, days, times
from tareas.schedules.phrases.amounts import amount, of_unit
from tareas.schedules.phrases.calendar_advice import calendar_advice
from tareas.schedules.phrases.phrase import Amount, Phrase
from tareas.schedules.phrases.reader import Reader
from tareas.schedules.phrases.words import DAY, MONTH, Kind
from tareas.schedules.text import quoted


@lru_cache(maxsize=4096)
def read_phrase(text: str, weekend: frozenset[int] = USUAL_WEEKEND) -> Phrase:
    # "@every 5m" is how Go's cron libraries write an interval.
    reader = Reader(text[1:] if text.lower().startswith("@every ") else text, weekend)
    phrase = _clause(reader)
    while not reader.done:
        if reader.token().text in (",", ";") and reader.token(1).text:
            reader.skip(Kind.COMMA)
        phrase = _joined(phrase, _clause(reader))
    return phrase


def _joined(first: Phrase, second: Phrase) -> Phrase:
    """In "every 15 minutes daily" the longer interval only says which days: all of them."""
    if _is_daily(first) and _is_within_a_day(second):
        first = first._replace(every=None, period=None)
    elif _is_daily(second) and _is_within_a_day(first):
        second = second._replace(every=None, period=None)
    return first.merged(second)


def _is_daily(phrase: Phrase) -> bool:
    return phrase.period == DAY and not phrase.times_per


def _is_within_a_day(phrase: Phrase) -> bool:
    every = phrase.every
    return every is not None and not (every.months or every.days) and every.seconds < DAY


def _clause(reader: Reader) -> Phrase:
    """The clause that explains the most tokens; of two that tie, the earlier in the list."""
    start = end = reader.position
    best = None
    for rule in _rules_for(tuple(reader.token().meanings)):
        reader.position = start
        found = rule(reader)
        if found is not None and reader.position > end:
            best, end = found, reader.position
    reader.position = end
    if best is None:
        raise ScheduleError(_misplaced(reader))
    return best


def _misplaced(reader: Reader) -> str:
    rest = reader.rest
    if advice := calendar_advice(reader):
        return f"{quoted(rest)} {advice}"
    if reader.position and reader.sees(Kind.AND):
        return f"{quoted(rest)} does not continue a list. For a second schedule, make a second task."
    start = reader.position
    length = reader.attempt(amount)
    whole_text, reader.position = start == 0 and reader.done, start
    if length and whole_text:
        choices = f"{quoted('every ' + rest)} or {quoted('in ' + rest)}"
        return f"a length of time alone can repeat or run once. Write {choices}."
    if reader.sees(Kind.IN, Kind.EVERY) and reader.token(1).text == "-":
        return 'a length of time cannot be negative. Write something like "in 5m" or "every 5m".'
    if reader.sees(Kind.IN, Kind.EVERY) and reader.sees(Kind.NUMBER, ahead=1) and not reader.token(2).text:
        return f"{quoted(rest)} has no unit. Write {quoted(rest + ' minutes')} or {quoted(rest + ' hours')}."
    return (
        f"{quoted(rest)} is incomplete or out of place. Write something like "
        '"weekdays at 9am", "every 15m", "monthly on the 1st" or "in 2h".'
    )


def _interval(reader: Reader) -> Phrase | None:
    count = reader.attempt(_times_per)
    if period := reader.take(Kind.ADVERB):
        return Phrase(every=of_unit(period), period=period, times_per=count)
    if count is not None and reader.skip(Kind.PER):
        period = reader.take(Kind.UNIT)
        return Phrase(every=of_unit(period), period=period, times_per=count) if period else None
    if not reader.skip(Kind.EVERY):
        return None
    if reader.sees(Kind.OTHER, Kind.ORDINAL) and reader.sees(Kind.UNIT, ahead=1):
        nth = 2 if reader.skip(Kind.OTHER) else reader.take(Kind.ORDINAL) or 0
        unit = reader.take(Kind.UNIT)
        return Phrase(every=of_unit(unit, nth), times_per=count) if unit and nth > 0 else None
    every = amount(reader, one_implied=True)
    if every is None:
        return None
    unit = reader.token(-1).meanings.get(Kind.UNIT)
    return Phrase(every=every, period=unit if unit and every == of_unit(unit) else None, times_per=count)


def _monthly_at_edge(reader: Reader) -> Phrase | None:
    """As in "every month at the end". After any other interval, "the end" is not that of the month."""
    monthly = _interval(reader)
    if not (monthly and monthly.period == MONTH and reader.skip(Kind.AT)):
        return None
    reader.skip(Kind.THE)
    edge = reader.take(Kind.MONTH_EDGE)
    is_whole = reader.done or reader.sees(Kind.AT, Kind.COMMA, Kind.CLOCK)
    return monthly._replace(month_days=(edge,)) if edge and is_whole else None


def _every_other(reader: Reader) -> Phrase | None:
    reader.skip(Kind.EVERY, Kind.ON)
    unit = reader.take(Kind.EVERY_OTHER)
    return Phrase(every=of_unit(unit, 2)) if unit else None


def _times_per(reader: Reader) -> int | None:
    # "times" has the value 0: it takes its count from the number before it.
    if reader.token(1).meanings.get(Kind.TIMES_PER) == 0 and (count := reader.take(Kind.NUMBER)):
        reader.skip(Kind.TIMES_PER)
        return count
    return reader.take(Kind.TIMES_PER) or None


def _once(reader: Reader) -> Phrase | None:
    return Phrase(times_per=1) if _times_per(reader) == 1 else None


def _plus(reader: Reader) -> bool | None:
    """The start of "+45m" or "now + 45m"."""
    if reader.position:
        return None
    reader.skip(Kind.NOW)
    return (reader.token().text == "+" and reader.skip(Kind.AND)) or None


def _delay(reader: Reader) -> Phrase | None:
    ahead = reader.skip(Kind.IN) or bool(reader.attempt(_plus))
    behind = not ahead and reader.skip(Kind.AGO_BEFORE)
    # "hora y media" needs no "una" before it.
    delay = amount(reader, one_implied=reader.sees(Kind.AND, ahead=1) and reader.sees(Kind.FRACTION, ahead=2))
    if delay is None:
        return None
    if behind or (not ahead and reader.skip(Kind.AGO)):
        return Phrase(delay=Amount(-delay.months, -delay.days, -delay.seconds))
    return Phrase(delay=delay) if reader.skip(Kind.FROM_NOW) or ahead else None


_Rule = Callable[[Reader], Phrase | None]
_COUNTS = {Kind.NUMBER, Kind.FRACTION}
_CLOCKS = {*_COUNTS, Kind.CLOCK, Kind.DECIMAL, Kind.NAMED_HOUR}
_DAY_LEAD_INS = {Kind.ON, Kind.FROM, Kind.EVERY, Kind.THE, Kind.THE_PLURAL, Kind.UNIT}
_DAY_NAMES = {Kind.WEEKDAY, Kind.WEEKDAYS, Kind.DAY_SET}
_WHICH = {Kind.THIS, Kind.NEXT, Kind.PREVIOUS, Kind.OTHER}
_MINUTE_LEAD_INS = {Kind.AT, Kind.ON, Kind.THE, Kind.THE_PLURAL, Kind.UNIT, Kind.PLUS}

# Each rule, and the meanings that its first token can have.
_CLAUSES: dict[_Rule, set[Kind]] = {
    _interval: {Kind.EVERY, Kind.ADVERB, Kind.TIMES_PER, Kind.NUMBER},
    _monthly_at_edge: {Kind.EVERY, Kind.ADVERB},
    _every_other: {Kind.EVERY, Kind.ON, Kind.EVERY_OTHER},
    _delay: {*_COUNTS, Kind.DECIMAL, Kind.ONE, Kind.IN, Kind.AGO_BEFORE, Kind.AND, Kind.NOW},
    _once: {Kind.TIMES_PER, Kind.NUMBER},
    dates.iso: {Kind.ON, Kind.AT, Kind.THE, Kind.DATE, Kind.INSTANT},
    dates.local_date: {Kind.ON, Kind.OF, Kind.THE, Kind.LOCAL_DATE},
    dates.relative_month: {Kind.OF, Kind.THE, Kind.RELATIVE_MONTH},
    dates.weekday_and_day: {Kind.ON, Kind.THE, Kind.WEEKDAY},
    days.relative_day: {Kind.NOW, Kind.OF, Kind.RELATIVE_DAY, Kind.RELATIVE_NIGHT},
    days.relative_week: {Kind.OF, Kind.THE, Kind.RELATIVE_WEEK},
    days.weekdays: {*_DAY_LEAD_INS, *_DAY_NAMES, *_WHICH, Kind.DURING, Kind.BETWEEN},
    days.nights: {Kind.ON, Kind.EVERY, Kind.NIGHT_SET},
    days.exception: {Kind.EXCEPT},
    times.window: {*_CLOCKS, Kind.BETWEEN, Kind.FROM, Kind.THE},
    times.after_and_before: {Kind.LATER_THAN, Kind.EARLIER_THAN},
    times.times: {*_CLOCKS, Kind.AT, Kind.THE_HOUR},
    times.every_time: {Kind.EVERY},
    times.minutes: {*_COUNTS, *_MINUTE_LEAD_INS, Kind.MINUTE_MARK, Kind.ON_THE_HOUR},
    times.day_part: {Kind.OF, Kind.THIS, Kind.EVERY, Kind.DAY_PART, Kind.EACH_DAY_PART},
    dates.day_first: {*_DAY_LEAD_INS, Kind.AT, Kind.NUMBER, Kind.ORDINAL, Kind.MONTH_EDGE},
    dates.month_first: {Kind.FROM, Kind.ON, Kind.DURING, Kind.EVERY, Kind.MONTH_NAME},
}


@cache
def _rules_for(meanings: tuple[Kind, ...]) -> list[_Rule]:
    return [rule for rule, first in _CLAUSES.items() if not first.isdisjoint(meanings)]
