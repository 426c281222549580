"""The daily totals, added up for each task."""

from datetime import date, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Table, TextClause, bindparam, desc, func, select, text

from tareas.records import TaskSpend
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import among
from tareas.store.schema import daily_totals as totals
from tareas.store.schema import events, runs, tasks
from tareas.store.schema.ledger_tables import OF_A_TASK
from tareas.store.tasks.tasks import HIDDEN

_RUNS = totals.c.succeeded + totals.c.failed + totals.c.cancelled + totals.c.skipped
# Tasks are ranked by whole billionths of a dollar, whose sum is the same in any order of adding.
_BILLIONTHS = func.round(totals.c.cost * 1e9)
# In dollars. More than that rounding can change a sum by.
_MARGIN = 1e-6
# In rows. Past this, one of the first pages is sought among each day's leaders.
_QUICKLY_ADDED = 10_000
_LEADERS = 300
# Each day costs a query.
_MOST_DAYS = 400
_RANK = (totals.c.cost, totals.c.tokens, totals.c.scope)
_LEADERS_OF_DAY = (
    select(*_RANK)
    .where(text(OF_A_TASK), totals.c.day == bindparam("day"))
    .order_by(*map(desc, _RANK))
    .limit(bindparam("most"))
)


def by_task(tx: Transaction, first: date, last: date, *, limit: int | None, offset: int) -> list[TaskSpend]:
    """Highest first."""
    period = (totals.c.day >= first.isoformat()) & (totals.c.day <= last.isoformat())
    large = select(totals.c.day).where(period).offset(_QUICKLY_ADDED).limit(1)
    if (
        limit
        and offset + limit <= _LEADERS
        and (last - first).days < _MOST_DAYS
        and tx.execute(large).first()
    ):
        leaders, best_of_rest = _leaders(tx, first, last)
        found = _ranked(tx, period, among(tx, totals.c.scope, leaders), limit, offset)
        if len(found) == limit and (found[-1].cost or 0, found[-1].tokens, found[-1].task_id) >= best_of_rest:
            return found
    return _ranked(tx, period, text(OF_A_TASK), limit, offset)


def _leaders(tx: Transaction, first: date, last: date) -> tuple[set[str], tuple[float, int, str]]:
    """The top tasks of each day, and the most that any other can reach: the sum of each day's last leader."""
    days = (str(first + timedelta(days=n)) for n in range((last - first).days + 1))
    tops = [tx.execute(_LEADERS_OF_DAY, {"day": day, "most": _LEADERS}).all() for day in days]
    costs, tokens, ids = ([top[-1][part] for top in tops if len(top) == _LEADERS] for part in range(3))
    # A day is sorted by unrounded cost, so only a tie at no cost is sure to be broken as in the ranking.
    cost = sum(costs) + _MARGIN if any(costs) else 0
    return {row.scope for top in tops for row in top}, (cost, sum(tokens), max(ids, default=""))


def _ranked(
    tx: Transaction,
    period: ColumnElement[bool],
    which: ColumnElement[bool] | TextClause,
    limit: int | None,
    offset: int,
) -> list[TaskSpend]:
    cost, tokens = func.sum(totals.c.cost).label("cost"), func.sum(totals.c.tokens).label("tokens")
    billionths = func.sum(_BILLIONTHS).label("billionths")
    ranked = select(totals.c.scope, cost, tokens, billionths).where(which, period).group_by(totals.c.scope)
    top = (
        ranked.order_by(billionths.desc(), tokens.desc(), totals.c.scope.desc())
        .limit(limit)
        .offset(offset)
        .subquery()
    )
    # The audit trail is kept as long as the totals, so it still names a task whose runs are pruned.
    name = func.coalesce(tasks.c.name, _last_name(runs, top.c.scope), _last_name(events, top.c.scope))
    runs_ended, unpriced = (
        select(func.sum(count)).where(totals.c.scope == top.c.scope, period).scalar_subquery()
        for count in (_RUNS, totals.c.unpriced)
    )
    details = (name.label("name"), runs_ended.label("runs"), unpriced.label("unpriced"), tasks.c.id)
    present = (tasks.c.id == top.c.scope) & (tasks.c.source != HIDDEN)
    query = select(top, *details).select_from(top).outerjoin(tasks, present)
    return [
        TaskSpend.model_construct(
            task_id=row.scope,
            task_name=row.name or "(name no longer kept)",
            removed=row.id is None,
            runs=int(row.runs),
            tokens=int(row.tokens),
            cost=None if row.unpriced and not row.cost else row.cost,
            unpriced=int(row.unpriced),
        )
        for row in tx.execute(query.order_by(*map(desc, (top.c.billionths, top.c.tokens, top.c.scope))))
    ]


def _last_name(table: Table, task_id: ColumnElement[Any]) -> ColumnElement[Any]:
    named = select(table.c.task_name).where(table.c.task_id == task_id)
    return named.order_by(table.c.seq.desc()).limit(1).scalar_subquery()
