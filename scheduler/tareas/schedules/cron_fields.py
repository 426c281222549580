"""One cron field: checked, cut into terms, and expanded by croniter.

Results are cached by term ("5", "9-17", "*/10"). However many different expressions there are, they are
made of few different terms.
"""

import re
from enum import Enum
from functools import lru_cache

from tareas.errors import ScheduleError
from tareas.schedules.languages import ENGLISH
from tareas.schedules.text import quoted

_MONTHS = tuple(name.lower() for name in ENGLISH.months)
_WEEKDAYS = tuple(name.lower() for name in ENGLISH.weekdays)
_RANGE = re.compile(r"(?:\*|(\w+)(?:-(\w+))?)(?:/(\d+))?", re.ASCII)
_NTH_WEEKDAY = re.compile(r"(\w+)#(\d+|l)", re.ASCII)
_ONE_WEEKDAY = rf"(\d|(?:{'|'.join(name[:3] for name in _WEEKDAYS)})[a-z]*)"
_LAST_WEEKDAY = re.compile(f"l{_ONE_WEEKDAY}|{_ONE_WEEKDAY}l", re.ASCII)
_NEAREST_WORKDAY = re.compile(r"(\d+)w", re.ASCII)


class Field(Enum):
    MINUTE = (0, "minute", 0, 59, 60, "minutes", ())
    HOUR = (1, "hour", 0, 23, 24, "hours", ())
    DAY = (2, "day of month", 1, 31, 31, "days", ())
    MONTH = (3, "month", 1, 12, 12, "months", _MONTHS)
    WEEKDAY = (4, "day of week", 0, 7, 7, "days", _WEEKDAYS)

    def __init__(
        self, position: int, label: str, low: int, high: int, size: int, units: str, names: tuple[str, ...]
    ) -> None:
        self.position, self.label, self.units, self.names = position, label, units, names
        self.low, self.high, self.size = low, high, size


@lru_cache(maxsize=4096)
def terms(field: Field, text: str) -> tuple[str, ...]:
    """The field's terms, each in a spelling that croniter reads as Debian cron does."""
    found = tuple([_term(field, term) for term in text.lower().split(",")])
    # Two are enough for "1W,LW". A long list that never matches would take seconds to rule out.
    if field is Field.DAY and "".join(found).count("w") > 2:
        raise ScheduleError('at most two days can have a "W". Use plain days, or make a second task.')
    return found


@lru_cache(maxsize=4096)
def values(field: Field, text: str) -> tuple[int, ...]:
    """The sorted values of a minute, hour or month field."""
    found: set[int] = set()
    for term in terms(field, text):
        found.update(_expand(field, term))
    return tuple(sorted(found))


@lru_cache(maxsize=8192)
def _expand(field: Field, term: str) -> tuple[int, ...]:
    from croniter import croniter

    expression = " ".join(term if other is field else "*" for other in Field)
    expanded = croniter.expand(expression)[0][field.position]
    if "*" in expanded:
        return tuple(range(field.low, field.high + 1))
    return tuple(map(int, expanded))


@lru_cache(maxsize=8192)
def _term(field: Field, term: str) -> str:
    if special := _special_day(field, term):
        return special
    match = _RANGE.fullmatch(term)
    if not match:
        found = quoted(term) if term else "an empty item"
        raise ScheduleError(
            f'the {field.label} field has {found}. Write a value, a list such as "1,3", '
            'a range such as "1-5" or a step such as "*/2".'
        )
    first, last, step = match.groups()
    stride = "" if step is None else f"/{_step(field, int(step))}"
    if first is None:
        return "*" + stride
    low = _value(field, first)
    if last is None:
        # croniter would turn "7/2" into "0/2", the whole week.
        return "0" if field is Field.WEEKDAY and low == 7 else f"{low}{stride}"
    high = 31 if field is Field.DAY and last == "l" else _value(field, last)
    if field is Field.WEEKDAY and (low, high) == (7, 0):
        return "0"
    # croniter reads "9-9" as the whole field.
    return str(low) if low == high else f"{low}-{high}{stride}"


def _special_day(field: Field, term: str) -> str | None:
    if term == "?" and field in (Field.DAY, Field.WEEKDAY):
        return "*"
    if field is Field.DAY:
        if term == "l":
            return "l"
        # croniter has no "LW", but moves "31W" back to the last day of a shorter month.
        if term == "lw":
            return "31w"
        if match := _NEAREST_WORKDAY.fullmatch(term):
            return f"{_value(field, match[1])}w"
    if field is Field.WEEKDAY:
        if match := _LAST_WEEKDAY.fullmatch(term):
            return f"l{_value(field, match[1] or match[2]) % 7}"
        if match := _NTH_WEEKDAY.fullmatch(term):
            weekday = _value(field, match[1]) % 7
            if match[2] == "l":
                return f"l{weekday}"
            if not 1 <= int(match[2]) <= 5:
                raise ScheduleError(f'a month has no weekday number {match[2]}. Use "#1" to "#5".')
            return f"{weekday}#{int(match[2])}"
    return None


def _value(field: Field, text: str) -> int:
    for value, name in enumerate(field.names, field.low):
        if len(text) >= 3 and name.startswith(text):
            return value
    if text.isdigit() and field.low <= int(text) <= field.high:
        return int(text)
    names = f" or {field.names[0][:3]} to {field.names[-1][:3]}" if field.names else ""
    spread = " To spread tasks out, set jitter." if text in ("h", "r") else ""
    raise ScheduleError(
        f"the {field.label} field has {quoted(text)}. Use {field.low} to {field.high}{names}.{spread}"
    )


def _step(field: Field, step: int) -> int:
    if step == 0:
        raise ScheduleError(f'the {field.label} field has a step of 0. Use 1 or more, such as "*/2".')
    if step > field.size:
        raise ScheduleError(
            f"a step of {step} is larger than the {field.label} field, so cron would not wait that long. "
            f'Write "every {step} {field.units}".'
        )
    return step
