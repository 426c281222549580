"""What workers have learnt of each model, and the calls that they have under way."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    String,
    bindparam,
    cast,
    func,
    literal_column,
    select,
    true,
    update,
)

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for, upsert
from tareas.store.ledger import daily_totals
from tareas.store.runs.runs import TASK_OF_RUN
from tareas.store.schema import daily_totals as totals
from tareas.store.schema import models, runs

_FAILURES_OF_AN_OUTAGE = 5
# Longer than any probe can take.
_FAILURES_LAST = timedelta(minutes=15)


@dataclass(frozen=True, slots=True)
class KnownModel:
    tokens: int | None = None
    cost: float | None = None
    secs: float | None = None
    sized_at: datetime | None = None
    served: int | None = None
    limited_at: datetime | None = None
    failures: int | None = None
    failed_run_id: str | None = None
    failing_since: datetime | None = None
    failed_at: datetime | None = None
    probe_at: datetime | None = None
    error: str | None = None

    def recent_failures(self, now: datetime) -> int:
        return (self.failures or 0) if self.failed_at and abs(now - self.failed_at) < _FAILURES_LAST else 0

    def may_be_probed(self, now: datetime) -> bool:
        # A time that far ahead means that the clock was set back.
        return not (self.probe_at and now < self.probe_at < now + _FAILURES_LAST)

    def is_down(self, now: datetime) -> bool:
        return self.recent_failures(now) >= _FAILURES_OF_AN_OUTAGE


class Load(NamedTuple):
    """What decides whether a run may call a model now. It leaves out the run's own call and reservation."""

    known: KnownModel
    calls: int
    spent: daily_totals.Spent
    reserved: daily_totals.Spent


def _constant(value: str | float) -> ColumnElement[Any]:
    """Write a fixed value into the SQL.

    As parameters, two dozen of these would be sent with every model call.
    """
    return literal_column(repr(value))


def _sums(tokens: Any, cost: Any, of_task: Any, of_all: Any) -> list[Any]:
    return [
        total
        for which in (of_task, of_all)
        for total in (
            cast(func.coalesce(func.sum(tokens).filter(which), _constant(0)), BigInteger),
            func.coalesce(func.sum(cost).filter(which), _constant(0.0)),
        )
    ]


_NAME, _TASK = bindparam("model_name", type_=String()), TASK_OF_RUN
_IS_TOTAL = func.length(totals.c.scope) == len(daily_totals.TOTAL_SCOPES[0])
_KNOWN = columns_for(KnownModel, models)
_UNDER_WAY = (
    select(
        func.count().filter(runs.c.calling == _NAME),
        *_sums(runs.c.reserved_tokens, runs.c.reserved_cost, runs.c.task_id == _TASK, true()),
    )
    .where(runs.c.lease_until.is_not(None), runs.c.id != bindparam("run_id"))
    .subquery()
)
_SPENT = (
    select(*_sums(totals.c.tokens, totals.c.cost, ~_IS_TOTAL, _IS_TOTAL))
    .where(
        totals.c.day == bindparam("day"),
        totals.c.scope.in_([_TASK, *map(_constant, daily_totals.TOTAL_SCOPES)]),
    )
    .subquery()
)
# One statement, so that a call which ends meanwhile is counted either as reserved or as spent.
_LOAD = select(_UNDER_WAY, _SPENT, *_KNOWN).select_from(
    _UNDER_WAY.join(_SPENT, true()).outerjoin(models, models.c.name == _NAME)
)


def load(tx: Transaction, name: str, run_id: str) -> Load:
    tx.write_deferred()
    row = tx.run(_LOAD, {"model_name": name, "run_id": run_id, "day": tx.now.date().isoformat()})
    assert row
    reserved, spent = (((row[at], row[at + 1]), (row[at + 2], row[at + 3])) for at in (1, 5))
    return Load(KnownModel(*row[9:]), row[0], spent, reserved)


def get(tx: Transaction, name: str) -> KnownModel:
    return KnownModel(*tx.execute(select(*_KNOWN).where(models.c.name == name)).first() or ())


def change(tx: Transaction, name: str, **values: Any) -> None:
    statement = upsert(tx, models).values(name=name, **values)
    tx.execute(statement.on_conflict_do_update(index_elements=["name"], set_=values))


def lock(tx: Transaction, name: str) -> None:
    statement = upsert(tx, models).values(name=name)
    tx.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"name": name}))


def take_probe(tx: Transaction, name: str, seen: KnownModel, next_at: datetime) -> bool:
    """True for the one caller who is to make the call."""
    statement = update(models).where(models.c.name == name, models.c.probe_at == seen.probe_at)
    return tx.execute(statement.values(probe_at=next_at)).rowcount == 1
