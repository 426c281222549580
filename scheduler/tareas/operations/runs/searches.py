"""Reads what a person asks of a search of results."""

from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tareas.errors import InputError, ScheduleError
from tareas.operations.tasks.searching import checked_search
from tareas.schedules import parse_duration, parse_moment
from tareas.store.runs.search import Search
from tareas.text import quoted
from tareas.text.words import words_of

When = str | datetime | None
_A_MOMENT = 'a day or a time such as "2030-07-01", "monday" or "yesterday 9am", or an age such as "7d"'


def search_for(words: str | None, since: When, until: When, zone: ZoneInfo) -> Search:
    """A day without a time counts whole, at either end."""
    wanted = words_of(words := checked_search(words) or "")
    if words and not wanted:
        raise InputError(f"search: {quoted(words)} has no letter or digit to look for.")
    search = Search(wanted, _moment("since", since, zone), _moment("until", until, zone))
    if search.since and search.until and search.since >= search.until:
        raise InputError(f"since: {quoted(since)} is not before until, {quoted(until)}.")
    return search


def _moment(name: str, given: When, zone: ZoneInfo) -> datetime | None:
    if isinstance(given, datetime):
        return given if given.tzinfo else given.replace(tzinfo=zone)
    if not given:
        return None
    now = datetime.now(UTC)
    try:
        return parse_moment(given, zone, now, end_of_day=name == "until")
    except ScheduleError:
        # A length of time, such as "7d", means so long ago.
        with suppress(ScheduleError, OverflowError):
            return now - parse_duration(given)
        # The parser's own advice is about schedules, which a search would refuse too.
        raise InputError(f"{name}: expected {_A_MOMENT}, got {quoted(given)}.") from None
