"""The schedules of OpenClaw and Hermes, as a task's values."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from tareas.errors import InputError, ScheduleError
from tareas.importing.crontab_times import refuse_if_no_such_date
from tareas.importing.jobs import Destination, Job, NoEquivalentError
from tareas.schedules import format_duration, parse, zone_named
from tareas.schedules.parsing import MAX_LENGTH
from tareas.text import quoted

_SECOND, _MINUTE, _HOUR, _DAY = (timedelta(seconds=n) for n in (1, 60, 3600, 86400))


def instant(text: str, zone: ZoneInfo) -> datetime:
    """`zone` is for a time that has no offset."""
    try:
        found = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f'expected a time such as "2030-01-15T09:00:00Z", got {quoted(text)}.') from None
    return found if found.tzinfo else found.replace(tzinfo=zone)


def once(job: Job, at: datetime) -> None:
    job.values["schedule"] = at.isoformat()


def cron(job: Job, expression: str, now: datetime, *, seconds_at: int) -> None:
    """`seconds_at` is where a sixth field stands."""
    fields = expression.split()
    if len(fields) == 7:
        raise NoEquivalentError(f"{quoted(expression)} has a field for years.")
    if len(fields) == 6:
        if not (second := fields.pop(seconds_at)).isdigit():
            raise NoEquivalentError(f'{quoted(expression)} counts seconds. Make a task such as "every 30s".')
        if second.strip("0"):
            job.losses.append(f"it runs at the start of its minute, and not at second {second}.")
    if len(fields) == 5 and not {fields[2], fields[4]} & {"*", "?"}:
        # These schedulers run when either day field matches. Cron needs both if one starts with a star, so
        # spell the star out.
        fields[2], fields[4] = fields[2].replace("*", "1-31"), fields[4].replace("*", "0-6")
    job.values["schedule"] = text = " ".join(fields)
    if len(fields) == 5 and len(text) <= MAX_LENGTH:
        try:
            refuse_if_no_such_date(text, now)
            parse(text, zone_named("UTC"), now)
        except ScheduleError:
            # The other scheduler took it, so it is in that one's own dialect.
            raise NoEquivalentError(f"the schedule {quoted(expression)} has no equivalent.") from None


def interval(job: Job, step: timedelta, anchor: datetime | None, to: Destination) -> None:
    if step <= timedelta(0):
        raise InputError("its interval must be longer than 0.")
    if step % _SECOND:
        step = max(round(step / _SECOND), 1) * _SECOND
        job.losses.append(f"its interval is rounded to {format_duration(step)}.")
    job.values["schedule"] = f"every {format_duration(step)}"
    if anchor is None:
        return
    anchor = anchor.astimezone(UTC)
    first = anchor + step * max(0, (to.now - anchor) // step + 1)
    first = first.astimezone(zone_named(job.values.get("timezone") or to.timezone))
    on_the_clock = _as_cron(step, first)
    if on_the_clock:
        job.values["schedule"] = on_the_clock
        first = first.replace(second=0, microsecond=0)
    if not on_the_clock or anchor > to.now + step - _MINUTE:
        job.values["starts"] = first.isoformat()
    clocks_change = len({(first + _DAY * days).utcoffset() for days in range(0, 360, 90)}) > 1
    if clocks_change and step > _HOUR and (on_the_clock or not step % _DAY):
        job.losses.append(
            "it keeps its times of day when the clocks change, where it used to move with them."
        )


def _as_cron(step: timedelta, first: datetime) -> str | None:
    """As a phrase, these intervals would count from midnight and lose their anchor."""
    if step == _DAY:
        return f"{first.minute} {first.hour} * * *"
    if step == _HOUR:
        return f"{first.minute} * * * *"
    if not (step % _HOUR or _DAY % step):
        return f"{first.minute} {_steps(first.hour, step // _HOUR, 23)} * * *"
    if not (step % _MINUTE or _HOUR % step):
        return f"{_steps(first.minute, step // _MINUTE, 59)} * * * *"
    return None


def _steps(one: int, step: int, last: int) -> str:
    return f"{one % step}-{last}/{step}" if one % step else f"*/{step}"
