"""A night belongs to the day on which it starts, so its small hours fall on the next date."""

from tareas.errors import ScheduleError
from tareas.schedules.phrases.clocks import readings, window_ends
from tareas.schedules.phrases.phrase import Phrase
from tareas.schedules.phrases.words import LAST

NEXT_DAY_WARNING = (
    "That night ends on the next day, so this runs on the day after the one named. "
    'For the start of the day named, write a time such as "00:00" or "1am" and leave the night out.'
)
_SHORTEST_MONTH = 28


def on_following_days(phrase: Phrase) -> Phrase | None:
    """A repeating phrase with its days moved on by one, if its times lie past midnight."""
    found = window_ends(*phrase.window)[:1] if phrase.window else readings(phrase)
    if not any(reading.next_day for reading in found):
        return None
    if not all(reading.next_day for reading in found):
        raise ScheduleError(
            "that night ends on the next day, so the times fall on different days. "
            'Make a second task for those from midnight on, as in "saturdays at 1am".'
        )
    if not _has_fixed_following_days(phrase):
        raise ScheduleError(
            "that night ends on the next day, which can be in another week or month. "
            'Write "at 23:59", or name the day of the run, as in "saturdays at 1am".'
        )
    return phrase._replace(
        weekdays=frozenset((day + 1) % 7 for day in phrase.weekdays),
        except_weekdays=frozenset((day + 1) % 7 for day in phrase.except_weekdays),
        month_days=tuple(1 if day == LAST else day + 1 for day in phrase.month_days),
    )


def _has_fixed_following_days(phrase: Phrase) -> bool:
    if phrase.nth_weekdays or phrase.nth_workdays or any(day >= _SHORTEST_MONTH for day in phrase.month_days):
        return False
    can_leave_month = not phrase.month_days or LAST in phrase.month_days
    some_months = phrase.months or phrase.except_months or (phrase.every and phrase.every.months > 1)
    return not (can_leave_month and some_months)
