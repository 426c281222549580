"""Finds many tasks at once, for an import or an export."""

from collections.abc import Iterable

from sqlalchemy import select

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import Scope, among
from tareas.store.schema import tasks
from tareas.store.tasks.tasks import COLUMNS, HIDDEN, StoredTask, seen_in, stored


def by_import_key(tx: Transaction, keys: Iterable[str]) -> dict[str, StoredTask]:
    query = select(*COLUMNS, tasks.c.import_key).where(among(tx, tasks.c.import_key, {*keys}))
    return {row.import_key: stored(row) for row in tx.execute(query)}


def named(tx: Transaction, names: Iterable[str]) -> list[StoredTask]:
    """Oldest first."""
    query = select(*COLUMNS).where(among(tx, tasks.c.name, {*names}), tasks.c.source != HIDDEN)
    return [stored(row) for row in tx.execute(query.order_by(tasks.c.seq))]


def everything(tx: Transaction, scope: Scope) -> list[StoredTask]:
    return [stored(row) for row in tx.execute(select(*COLUMNS).where(*seen_in(scope)).order_by(tasks.c.seq))]
