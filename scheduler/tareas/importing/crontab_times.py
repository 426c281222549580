"""The time fields of a crontab line."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

from tareas.errors import InputError
from tareas.importing.jobs import NoEquivalentError
from tareas.schedules.cron import Cron
from tareas.schedules.cron_fields import Field, terms
from tareas.schedules.parsing import MAX_LENGTH


def schedule(times: str, losses: list[str], now: datetime) -> str:
    if times.lower() == "@reboot":
        raise NoEquivalentError(
            '@reboot names no time. Keep it in cron, or make a "manual" task and start it with `tareas run`.'
        )
    if times.startswith("@"):
        return times
    if len(times) > MAX_LENGTH:
        raise InputError(f"the time fields have {len(times):,} characters and the limit is {MAX_LENGTH}.")
    fields = {
        field: _without_long_steps(field, text) for field, text in zip(Field, times.split(), strict=True)
    }
    text = " ".join(fields.values())
    if text != times:
        losses.append(f'a step that is longer than its field matches once, so under cron this is "{text}".')
    refuse_if_no_such_date(text, now)
    for field, written in fields.items():
        ranges = (re.match(r"(\d+)-(\d+)", term) for term in terms(field, written))
        if any(ends and int(ends[1]) > int(ends[2]) for ends in ranges):
            losses.append(f'"{written}" wraps round here. In Debian\'s cron such a range matches nothing.')
    if "#" in fields[Field.WEEKDAY]:
        losses.append('"#" picks one week of the month here. Debian\'s cron ignores it, and runs every week.')
    return text


def refuse_if_no_such_date(expression: str, now: datetime) -> None:
    """People switch a cron job off by giving it a date such as 31 February."""
    if Cron([expression], ZoneInfo("UTC")).next_after(now) is None:
        raise NoEquivalentError(f'"{expression}" names a date that never comes.')


def _without_long_steps(field: Field, text: str) -> str:
    def shortened(step: re.Match[str]) -> str:
        return f"/{field.size}" if int(step[1]) > field.size else step[0]

    return re.sub(r"/([0-9]+)", shortened, text)
