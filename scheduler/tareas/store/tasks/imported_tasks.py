"""Finds many tasks at once, for an import or an export."""

from collections.abc import Iterable, Iterator

from sqlalchemy import Column, select

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import Scope
from tareas.store.schema import tasks
from tareas.store.tasks.tasks import COLUMNS, HIDDEN, StoredTask, seen_in, stored

_BATCH = 1000


def by_import_key(tx: Transaction, keys: Iterable[str]) -> dict[str, StoredTask]:
    return dict(_with(tx, tasks.c.import_key, keys))


def named(tx: Transaction, names: Iterable[str]) -> list[StoredTask]:
    """Oldest first."""
    return sorted((task for _, task in _with(tx, tasks.c.name, names)), key=lambda task: task.seq)


def everything(tx: Transaction, scope: Scope) -> list[StoredTask]:
    return [stored(row) for row in tx.execute(select(*COLUMNS).where(*seen_in(scope)).order_by(tasks.c.seq))]


def _with(tx: Transaction, column: Column[str], values: Iterable[str]) -> Iterator[tuple[str, StoredTask]]:
    wanted = list(set(values))
    query = select(*COLUMNS, column.label("found_by")).where(tasks.c.source != HIDDEN)
    for start in range(0, len(wanted), _BATCH):
        for row in tx.execute(query.where(column.in_(wanted[start : start + _BATCH]))):
            yield row.found_by, stored(row)
