"""Text in; a schedule, a duration or a moment out.

The grammar is imported on first use: every command imports this package, and few of them read a phrase.
"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TypeVar
from zoneinfo import ZoneInfo

from tareas.errors import ScheduleError
from tareas.schedules.calendars import NO_CALENDAR, Calendar, OnCalendar
from tareas.schedules.cron import Cron
from tareas.schedules.cron_warnings import surprises
from tareas.schedules.crontab_advice import refuse_crontab_text
from tareas.schedules.holidays import weekend_in
from tareas.schedules.languages import ENGLISH, SPANISH
from tareas.schedules.manual import Manual
from tareas.schedules.schedule import Schedule
from tareas.schedules.text import quoted, tidy
from tareas.schedules.zones import zone_warnings

MAX_LENGTH = 500

_T = TypeVar("_T")
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_MANUAL = dict.fromkeys(("manual", "@manual", "manually", "by hand", "on demand"), ENGLISH) | dict.fromkeys(
    ("manualmente", "a mano", "a demanda", "bajo demanda"), SPANISH
)
_NICKNAME = re.compile(r"@[a-z]+", re.IGNORECASE)
# No phrase has a star, or starts with three fields of figures.
_CRON = re.compile(r".*\*|(?:\d(?:[\d,/-]*\d)? ){2}(?:[\d,/?lw-]+)(?: |$)", re.IGNORECASE)


def parse(text: str, zone: ZoneInfo, now: datetime, calendar: Calendar = NO_CALENDAR) -> Schedule:
    """The schedule that `text` means for a task in `zone` that is created at `now`."""
    now, start = now.astimezone(UTC), calendar.start(zone)
    weekend = weekend_in(calendar.holidays, now.year)
    plain = _read("schedule", '"daily at 9am"', text, lambda t: _schedule(t, zone, now, start, weekend))
    schedule = calendar.apply(plain, zone)
    if isinstance(schedule, OnCalendar) and not (schedule.manual or schedule.next_after(now)):
        schedule.warnings += (f"It will not run: {schedule.why_ended()}.",)
    return schedule


def parse_duration(text: str) -> timedelta:
    """A fixed length of time, zero or more, such as "90s", "1h30m" or "2 hours"."""
    from tareas.schedules.phrases.amounts import read_duration

    return _read("duration", '"90s" or "2h"', text, read_duration)


def parse_moment(text: str, zone: ZoneInfo, now: datetime, *, end_of_day: bool = False) -> datetime:
    """One instant, in UTC. Where the text leaves the day open, it means the latest such moment.

    A day without a time means its start, or with `end_of_day` the start of the next.
    """
    from tareas.schedules.phrases.grammar import read_phrase
    from tareas.schedules.phrases.single import moment

    def read(tidied: str) -> datetime:
        phrase = read_phrase(tidied)
        found = moment(phrase, zone, now.astimezone(UTC))
        if end_of_day and not phrase.said() & {"times", "part", "delay", "instant"}:
            return (found.astimezone(zone) + timedelta(days=1)).astimezone(UTC)
        return found

    return _read("time", '"yesterday 9am"', text, read)


def _read(what: str, example: str, text: str, reader: Callable[[str], _T]) -> _T:
    if not isinstance(text, str):
        raise ScheduleError(f"a {what} is text such as {example}, not {type(text).__name__}")
    if len(text) > MAX_LENGTH:
        raise ScheduleError(f"the {what} has {len(text):,} characters and the limit is {MAX_LENGTH}")
    tidied = tidy(text)
    if not tidied:
        raise ScheduleError(f"the {what} is empty. Write something like {example}.")
    try:
        return reader(tidied)
    except ScheduleError as error:
        raise type(error)(f"{what} {quoted(text.strip())}: {error}") from None
    except OverflowError:
        raise ScheduleError(
            f"{what} {quoted(text.strip())}: the date is beyond the calendar. Choose a nearer one."
        ) from None


# The tasks of one config file are read at one instant, and many share a schedule.
@lru_cache(maxsize=4096)
def _schedule(
    text: str, zone: ZoneInfo, now: datetime, start: datetime | None, weekend: frozenset[int]
) -> Schedule:
    schedule: Schedule
    if language := _MANUAL.get(text.lower()):
        schedule = Manual()
        schedule.language = language
        return schedule
    refuse_crontab_text(text)
    if _NICKNAME.fullmatch(text):
        if text.lower() not in _NICKNAMES:
            raise ScheduleError(f"that names no time on the clock. Use one of {', '.join(_NICKNAMES)}.")
        schedule = Cron([_NICKNAMES[text.lower()]], zone)
    elif _CRON.match(text):
        schedule = Cron([text], zone)
    else:
        schedule = _from_phrase(text, zone, now, start, weekend)
    if schedule.next_after(now) is None:
        raise ScheduleError(
            "it would never run, because no such date and time comes. "
            'Check the day against the month, or write "last day of the month".'
        )
    if isinstance(schedule, Cron):
        schedule.warnings += tuple(surprises(schedule.lines[0]))
    schedule.warnings += zone_warnings(zone)
    return schedule


def _from_phrase(
    text: str, zone: ZoneInfo, now: datetime, start: datetime | None, weekend: frozenset[int]
) -> Schedule:
    from tareas.schedules.phrases.doubts import doubts
    from tareas.schedules.phrases.grammar import read_phrase
    from tareas.schedules.phrases.recurring import recurring_schedule
    from tareas.schedules.phrases.single import is_single, single_schedule
    from tareas.schedules.phrases.tokens import english_lead

    phrase = read_phrase(text, weekend)
    schedule: Schedule
    if is_single(phrase):
        schedule = single_schedule(phrase, zone, now)
    else:
        schedule = recurring_schedule(phrase, zone, start or now, begins=start is not None)
    schedule.warnings += tuple(doubts(text, phrase))
    schedule.language = SPANISH if english_lead(text.lower()) < 0 else ENGLISH
    return schedule
