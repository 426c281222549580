"""Which queued runs need a message on the broker."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, update

from tareas.store.database import Transaction
from tareas.store.schema import runs


class Outgoing(NamedTuple):
    run_id: str
    task_name: str
    queue: str


def take_ready(tx: Transaction, limit: int) -> list[Outgoing]:
    return _stamp(tx, [runs.c.ready_at <= tx.now], runs.c.ready_at, limit)


def take_published_before(tx: Transaction, queue: str, before: datetime, limit: int) -> list[Outgoing]:
    return _stamp(tx, [runs.c.queue == queue, runs.c.published_at < before], runs.c.published_at, limit)


def _stamp(
    tx: Transaction, which: list[ColumnElement[bool]], order: ColumnElement[datetime], limit: int
) -> list[Outgoing]:
    query = select(runs.c.seq, runs.c.id, runs.c.task_name, runs.c.queue).where(*which).order_by(order)
    rows = tx.execute(query.limit(limit).with_for_update(skip_locked=True)).all()
    if rows:
        taken = update(runs).where(runs.c.seq.in_([row.seq for row in rows]))
        tx.execute(taken.values(ready_at=None, published_at=tx.now))
    return [Outgoing(*row[1:]) for row in rows]


def oldest_published(tx: Transaction) -> dict[str, datetime]:
    """For each queue, when its longest-unclaimed run was published. One index probe a queue."""
    oldest: dict[str, datetime] = {}
    published = runs.c.published_at.is_not(None)
    queue: str | None = ""
    while queue := tx.execute(select(func.min(runs.c.queue)).where(published, runs.c.queue > queue)).scalar():
        first = select(func.min(runs.c.published_at)).where(published, runs.c.queue == queue)
        if instant := tx.execute(first).scalar():
            oldest[queue] = instant
    return oldest
