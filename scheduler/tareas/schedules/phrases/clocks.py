"""Times of day as written, turned into times on the 24-hour clock."""

from collections.abc import Sequence
from datetime import time
from itertools import pairwise
from typing import NamedTuple

from tareas.errors import ScheduleError
from tareas.schedules.phrases.phrase import Clock, Phrase
from tareas.schedules.phrases.words import PartOfDay

_HOURS: dict[PartOfDay, Sequence[int]] = {
    PartOfDay.AM: range(12),
    PartOfDay.PM: range(12, 24),
    PartOfDay.DAWN: range(8),
    PartOfDay.MORNING: range(12),
    PartOfDay.MORNING_TO_NOON: range(1, 13),
    PartOfDay.MIDDAY: range(11, 16),
    PartOfDay.AFTERNOON: range(12, 22),
    PartOfDay.EVENING: range(16, 24),
    PartOfDay.NIGHT: (*range(18, 24), *range(6)),
}


class Reading(NamedTuple):
    """Sorts in the order in which a day and its night pass."""

    next_day: bool  # "24:00", or the small hours of a night
    at: time


def times_of_day(phrase: Phrase) -> list[time]:
    """The phrase's times, sorted; midnight if it gives none."""
    return sorted({reading.at for reading in readings(phrase)})


def readings(phrase: Phrase) -> list[Reading]:
    """The phrase's times in the order written; midnight if it gives none."""
    if phrase.part and not phrase.times:
        raise ScheduleError('a part of the day is not an exact time. Add one, such as "at 9".')
    clocks = phrase.times or (Clock(0),)
    if is_five_at_night(phrase):
        return [_reading(clocks[0]._replace(part=PartOfDay.EVENING), None)]
    found = _in_order(clocks, phrase.part)
    for (previous, earlier), (clock, later) in pairwise(zip(clocks, found, strict=True)):
        # In "9 and 5" or "9am and 5" the list goes backwards unless 5 is in the afternoon.
        twelve_hour = previous.part or _is_open(previous)
        unsettled = _is_open(clock) and not phrase.part and not clocks[-1].part
        if twelve_hour and unsettled and later.at <= earlier.at:
            raise ScheduleError(
                f'{clock.hour} could be morning or evening. Write "{clock.hour}am" or "{clock.hour}pm".'
            )
    return found


def is_five_at_night(phrase: Phrase) -> bool:
    """Alone, "5:30 de la noche" is a winter's evening. Among other hours of a night, it is the last."""
    return [(c.hour, c.fixed, c.part or phrase.part) for c in phrase.times] == [(5, False, PartOfDay.NIGHT)]


def borrowing_warnings(phrase: Phrase) -> tuple[str, ...]:
    """In "8 and 10pm" the writer may have meant 8 in the morning."""
    if phrase.part:
        return ()
    clocks = phrase.window or phrase.times
    return tuple(
        f"{plain.hour}:{plain:%M} is read as {reading.at:%H:%M}, in the same part of the day as the time "
        f'after it. If you meant {plain:%H:%M}, write "{plain:%H:%M}".'
        for clock, reading in zip(clocks, _in_order(clocks, None), strict=True)
        if _is_open(clock) and (plain := _time(clock, None)) != reading.at
    )


def small_hours_warnings(phrase: Phrase) -> tuple[str, ...]:
    """Whoever writes "at 2:45" often means the afternoon."""
    clocks = phrase.window or phrase.times
    if phrase.part or not clocks or not all(map(_is_open, clocks)) or clocks[0].hour > 6:
        return ()
    at = _time(clocks[0], None)
    return (
        f"{at.hour or 12}:{at:%M} is read as {at:%H:%M}, early in the morning. For the afternoon, "
        f'write "{at.hour + 12}:{at:%M}"; to confirm the morning, "{at:%H:%M}".',
    )


def window_ends(first: Clock, last: Clock) -> tuple[Reading, Reading]:
    start, end = _in_order((first, last), None)
    # "9 to 5" ends in the afternoon.
    if _is_open(last) and end.at <= start.at < _time(last, PartOfDay.PM):
        end = _reading(last, PartOfDay.PM)
    return start, end


def _is_open(clock: Clock) -> bool:
    return clock.part is None and not clock.fixed and 1 <= clock.hour <= 12


def _in_order(clocks: Sequence[Clock], whole: PartOfDay | None) -> list[Reading]:
    """In "2 and 4pm" the first time borrows "pm"; in "9 and 5pm" that would put it after the second."""
    found: list[Reading] = []
    lent: PartOfDay | None = None
    for clock in reversed(clocks):
        value = _reading(clock, whole)
        if whole and value.at.hour not in _HOURS[whole] and clock.minute >= 0:
            raise ScheduleError(f"{value.at:%H:%M} is not in that part of the day. Give the time alone.")
        if lent and not whole and _is_open(clock) and _hour_in(clock, lent) is not None:
            borrowed = _reading(clock, lent)
            value = borrowed if borrowed < found[-1] else value
        lent = clock.part or (lent if _is_open(clock) else None)
        found.append(value)
    return found[::-1]


def _reading(clock: Clock, around: PartOfDay | None) -> Reading:
    at = _time(clock, clock.part or around)
    past_midnight = clock.hour == 24 or PartOfDay.NIGHT in (clock.part, around)
    return Reading(past_midnight and at < time(6), at)


def _hour_in(clock: Clock, part: PartOfDay) -> int | None:
    if part in (PartOfDay.AM, PartOfDay.PM) and not 1 <= clock.hour <= 12:
        return 0 if clock.hour == 0 and part is PartOfDay.AM else None
    hours = (clock.hour, (clock.hour + 12) % 24) if 1 <= clock.hour <= 12 else (clock.hour % 24,)
    if clock.fixed and clock.part is None:
        hours = (clock.hour,)
    return next((hour for hour in hours if hour in _HOURS[part]), None)


def _time(clock: Clock, part: PartOfDay | None) -> time:
    if clock.hour == 24 and (clock.minute > 0 or clock.second):
        raise ScheduleError(f'a day ends at 24:00. Write "0:{clock.minute:02}" for the time after midnight.')
    if clock.hour > 24:
        raise ScheduleError(f'a day has no hour {clock.hour}. Use 0 to 23; midnight is "0:00".')
    hour = clock.hour if part is None else _hour_in(clock, part)
    if hour is None:
        raise ScheduleError(
            f"hour {clock.hour} does not fit the part of the day given with it. "
            'Use 1 to 12 with am or pm, or a 24-hour time such as "13:00".'
        )
    hour, minute = divmod((hour * 60 + clock.minute) % 1440, 60)
    return time(hour, minute, clock.second)
