"""The daily totals, added up for each task."""

from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Table, desc, func, select

from tareas.records import TaskSpend
from tareas.store.engine.database import Transaction
from tareas.store.schema import daily_totals as totals
from tareas.store.schema import events, runs, tasks
from tareas.store.tasks.tasks import HIDDEN

_RUNS = totals.c.succeeded + totals.c.failed + totals.c.cancelled + totals.c.skipped
# Tasks are ranked by whole billionths of a dollar, whose sum is the same in any order of adding.
_BILLIONTHS = func.round(totals.c.cost * 1e9)
# The installation's own rows begin with "*", which sorts before every id.
_OF_A_TASK = totals.c.scope > "+"


def by_task(tx: Transaction, first: date, last: date, *, limit: int | None, offset: int) -> list[TaskSpend]:
    """Highest first."""
    period = (totals.c.day >= first.isoformat()) & (totals.c.day <= last.isoformat())
    cost, tokens = func.sum(totals.c.cost).label("cost"), func.sum(totals.c.tokens).label("tokens")
    billionths = func.sum(_BILLIONTHS).label("billionths")
    ranked = (
        select(totals.c.scope, cost, tokens, billionths).where(_OF_A_TASK, period).group_by(totals.c.scope)
    )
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
