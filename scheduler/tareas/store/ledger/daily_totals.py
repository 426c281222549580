"""Outcomes and spend per UTC day, for each task and for the installation."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Any

from sqlalchemy import bindparam, cast, func, select, text, update

from tareas.records import Day
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import record
from tareas.store.schema import daily_totals as totals

# Tokens and cost: the task's, then the installation's.
Spent = tuple[tuple[int, float], tuple[int, float]]

_COUNTS = [name for name in Day.model_fields if name != "day"]
_SUMS = [
    cast(func.coalesce(func.sum(totals.c[name]), 0), totals.c[name].type).label(name) for name in _COUNTS
]
# The total is spread over sixteen rows, so that workers seldom wait for each other's commits.
TOTAL_SCOPES = [f"*{digit}" for digit in "0123456789abcdef"]
_SPENT = select(totals.c.scope, totals.c.tokens, totals.c.cost).where(
    totals.c.day == bindparam("day"), totals.c.scope.in_([bindparam("task_id"), *TOTAL_SCOPES])
)


def _total_scope(task_id: str) -> str:
    return TOTAL_SCOPES[ord(task_id[0]) % 16]


_ADD = text(
    "INSERT INTO days (scope, day, {names}) VALUES (:task_id, :day, {amounts}), (:total, :day, {amounts}) "
    "ON CONFLICT (scope, day) DO UPDATE SET {sums}".format(
        names=", ".join(_COUNTS),
        amounts=", ".join(f":{name}" for name in _COUNTS),
        sums=", ".join(f"{name} = days.{name} + excluded.{name}" for name in _COUNTS),
    )
)


def _nothing(tx: Transaction, task_id: str) -> dict[str, Any]:
    place = {"task_id": task_id, "total": _total_scope(task_id), "day": tx.now.date().isoformat()}
    return place | dict.fromkeys(_COUNTS, 0)


def add(tx: Transaction, task_id: str, *, earlier_task_id: str | None = None, **amounts: float) -> None:
    """Add to today's totals of a task and of the installation.

    A transaction that counts for two tasks passes `earlier_task_id`. Both then use the same row of the
    installation's total, which rules out a deadlock.
    """
    nothing = _nothing(tx, task_id) | {"total": _total_scope(earlier_task_id or task_id)}
    row = tx.defer(_ADD, nothing, key=("days", task_id), row=nothing["total"])
    row.update({name: row[name] + amount for name, amount in amounts.items()})


def add_skipped(tx: Transaction, task_ids: Sequence[str]) -> None:
    rows = [_nothing(tx, task_id) | {"skipped": count} for task_id, count in Counter(task_ids).items()]
    if rows:
        # One order for the shared rows, so that two beats cannot deadlock.
        tx.execute(_ADD, sorted(rows, key=lambda row: row["total"]))


def spent_today(tx: Transaction, task_id: str) -> Spent:
    rows = tx.execute(_SPENT, {"day": tx.now.date().isoformat(), "task_id": task_id}).all()
    own, totals = ([row for row in rows if (row.scope == task_id) is mine] for mine in (True, False))
    return (
        (sum(row.tokens for row in own), sum(row.cost for row in own)),
        (sum(row.tokens for row in totals), sum(row.cost for row in totals)),
    )


def first_budget_notice(tx: Transaction, task_id: str | None) -> bool:
    """True once a day for a task, or with None for the installation."""
    place = {"scope": task_id or "*", "day": tx.now.date().isoformat()}
    tx.execute(text("INSERT INTO days (scope, day) VALUES (:scope, :day) ON CONFLICT DO NOTHING"), place)
    row = (totals.c.scope == place["scope"], totals.c.day == place["day"], ~totals.c.budget_noticed)
    return tx.execute(update(totals).where(*row).values(budget_noticed=True)).rowcount == 1


def since(tx: Transaction, first: date, task_id: str | None) -> list[Day]:
    scopes = totals.c.scope.in_([task_id] if task_id else TOTAL_SCOPES)
    query = select(totals.c.day, *_SUMS).where(scopes, totals.c.day >= first.isoformat())
    return [record(Day, row) for row in tx.execute(query.group_by(totals.c.day).order_by(totals.c.day))]


def all_time(tx: Transaction) -> Day:
    row = tx.execute(select(*_SUMS).where(totals.c.scope.in_(TOTAL_SCOPES))).one()
    return Day.model_construct(day="all", **row._mapping)
