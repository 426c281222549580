"""What runs have used, by day and by task, and what a task will use."""

import re
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import islice, takewhile

from tareas.errors import InputError
from tareas.operations import tasks as task_operations
from tareas.operations.context import Context
from tareas.operations.definitions.timing import coming_runs, runs_left, schedule_of
from tareas.operations.permissions import Permission
from tareas.records import Day, Dollars, Page, Record, TaskSpend
from tareas.store.ledger import daily_totals
from tareas.store.ledger import spend as stored_spend
from tareas.store.runs import history
from tareas.store.tasks.tasks import StoredTask
from tareas.text import quoted

_HOUR = timedelta(hours=1)
_MONTH = timedelta(days=30)
_MOST_SLOTS = 300
MOST_DAYS = 3650


class Spend(Record):
    """A task's use over the last 30 days. A cost is of the calls with a price, or null if none had one."""

    tokens: int
    cost: Dollars | None
    unpriced: int
    # Its recent runs' average, times the slots of the next 30 days. Null until a run has ended.
    monthly_tokens: int | None
    monthly_cost: Dollars | None


@dataclass(frozen=True)
class Statement:
    """Spend in the UTC days from `first` to `last`. The sums are those of all pages."""

    first: date
    last: date
    tokens: int
    cost: float
    unpriced: int
    tasks: Page[TaskSpend]


def by_task(
    ctx: Context,
    *,
    days: int,
    until: date | str | None = None,
    limit: int | None = None,
    cursor: str | None = None,
) -> Statement:
    """For the `days` that end with the day `until`, by default today."""
    ctx.require(Permission.SEE_SPEND)
    if type(days) is not int or not 1 <= days <= MOST_DAYS:
        raise InputError(f"days: expected a whole number from 1 to {MOST_DAYS}, got {quoted(days)}.")
    if not re.fullmatch(r"[0-9]{0,9}", cursor or ""):
        raise InputError(f"cursor: expected the next_cursor of an earlier page, got {quoted(cursor)}.")
    offset, limit = int(cursor or 0), limit and min(limit, 10**9)
    with ctx.db.read() as tx:
        last = _day(until) if until else tx.now.date()
        first = last - timedelta(days=days - 1)
        found = stored_spend.by_task(tx, first, last, limit=limit and limit + 1, offset=offset)
        whole = [day for day in daily_totals.since(tx, first, None) if day.day <= last.isoformat()]
    following = str(offset + limit) if limit and len(found) > limit else None
    return Statement(
        first,
        last,
        tokens=sum(day.tokens for day in whole),
        cost=sum(day.cost for day in whole),
        unpriced=sum(day.unpriced for day in whole),
        tasks=Page.model_construct(items=found[:limit], next_cursor=following),
    )


def _day(given: date | str) -> date:
    with suppress(ValueError):
        if (day := date.fromisoformat(str(given).strip())).year >= 1970:
            return day
    raise InputError(f'until: expected a date such as "2026-03-31", got {quoted(str(given))}.')


def daily(ctx: Context, *, count: int, task_id: str | None = None) -> list[Day]:
    """The last `count` UTC days, oldest first, empty ones included."""
    ctx.require(Permission.SEE_SPEND)
    with ctx.db.read() as tx:
        first = tx.now.date() - timedelta(days=count - 1)
        found = {day.day: day for day in daily_totals.since(tx, first, task_id)}
    names = [(first + timedelta(days=offset)).isoformat() for offset in range(count)]
    nothing = dict.fromkeys(Day.model_fields, 0)
    return [found.get(name) or Day.model_validate(nothing | {"day": name}) for name in names]


def spend(ctx: Context, reference: str) -> Spend:
    with ctx.db.read() as tx:
        task, now = task_operations.find(ctx, tx, reference), tx.now
        month = daily_totals.since(tx, (now - _MONTH).date() + timedelta(days=1), task.id)
        latest = history.latest(tx, task.id, 100)
    sample = [run for run in latest if run.finished and run.started_at]
    costs = [run.cost for run in sample if run.cost is not None]
    count = min(_slots_in_a_month(task, now), runs_left(task) or float("inf"))
    cost, unpriced = sum(day.cost for day in month), sum(day.unpriced for day in month)
    priced = sample and (any(costs) or len(costs) == len(sample))
    return Spend(
        tokens=sum(day.tokens for day in month),
        cost=None if unpriced and not cost else cost,
        unpriced=unpriced,
        monthly_tokens=round(sum(run.tokens for run in sample) / len(sample) * count) if sample else None,
        monthly_cost=sum(costs) / len(sample) * count if priced else None,
    )


def _slots_in_a_month(task: StoredTask, now: datetime) -> float:
    slots, schedule = _slots(task, now + _MONTH), schedule_of(task)
    if schedule is None or len(slots) < _MOST_SLOTS:
        return len(slots)
    if not schedule.cron:
        return _MONTH / (slots[-1] - slots[0]) * (len(slots) - 1)
    # Cron has the same minutes in each of its hours, so counting hours is enough, and far quicker.
    hourly = max(bisect_left(slots, slot + _HOUR) - index for index, slot in enumerate(slots))
    hours, slot = 0, schedule.next_after(now)
    while slot and slot <= now + _MONTH:
        hours, slot = hours + 1, schedule.next_after(slot + _HOUR - timedelta(seconds=1))
    return hours * hourly


def _slots(task: StoredTask, until: datetime) -> list[datetime]:
    return list(islice(takewhile(lambda at: at <= until, coming_runs(task)), _MOST_SLOTS))
