"""Which queued runs need a message on the broker."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, exists, func, select, update

from tareas.store.engine.database import Transaction
from tareas.store.schema import runs

# What the names of wait queues start with.
FOR_SLOT = "slot "
FOR_MODEL = "model "
# A slot on one host. The host and the queue come next.
FOR_HOST = "host "
# More could outgrow an entry of PostgreSQL's index.
_MOST_MODELS_IN_A_NAME = 8


class Outgoing(NamedTuple):
    run_id: str
    task_name: str
    queue: str

    @property
    def label(self) -> str:
        """The run's id and its task's name, for Flower's arguments column.

        In any other header, the name would appear in Flower's open /metrics.
        """
        return repr((self.run_id, self.task_name))


def model_wait_queue(models: Sequence[str]) -> str:
    """The wait queue of the runs that can go on once any of these models answers."""
    return FOR_MODEL + " ".join(models[:_MOST_MODELS_IN_A_NAME])


def models_of(wait_queue: str) -> list[str]:
    return wait_queue.removeprefix(FOR_MODEL).split(" ")


def host_and_queue_of(wait_queue: str) -> tuple[str, str]:
    _, host, queue, *_ = wait_queue.split(" ")
    return host, queue


def take_ready(tx: Transaction, limit: int) -> list[Outgoing]:
    return _stamp(tx, [runs.c.ready_at <= tx.now], runs.c.ready_at, limit)


def take_waiting(tx: Transaction, wait_queue: str, limit: int) -> list[Outgoing]:
    return _stamp(tx, [runs.c.wait_queue == wait_queue, runs.c.published_at.is_(None)], runs.c.seq, limit)


def on_their_way(tx: Transaction, wait_queue: str, since: datetime) -> int:
    """How many have been taken from the wait queue since then, and have not reached a worker."""
    query = select(func.count()).where(runs.c.wait_queue == wait_queue, runs.c.published_at > since)
    count: int = tx.execute(query).scalar_one()
    return count


def take_published_before(tx: Transaction, queue: str, before: datetime, limit: int) -> list[Outgoing]:
    lost = [runs.c.queue == queue, runs.c.published_at < before]
    waiting_since = func.coalesce(runs.c.waiting_since, runs.c.published_at)
    return _stamp(tx, lost, runs.c.published_at, limit, waiting_since=waiting_since)


def _stamp(
    tx: Transaction, which: list[ColumnElement[bool]], order: ColumnElement[Any], limit: int, **values: Any
) -> list[Outgoing]:
    query = select(runs.c.seq, runs.c.id, runs.c.task_name, runs.c.queue).where(*which).order_by(order)
    rows = tx.execute(query.limit(limit).with_for_update(skip_locked=True)).all()
    if rows:
        taken = update(runs).where(runs.c.seq.in_([row.seq for row in rows]))
        tx.execute(taken.values(ready_at=None, published_at=tx.now, **values))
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


def wait_queues(tx: Transaction, prefix: str) -> list[str]:
    """The wait queues of one kind that hold a run, oldest first. Each costs one look at the index."""
    heads: list[tuple[int, str]] = []
    query = (
        select(runs.c.seq, runs.c.wait_queue)
        .where(runs.c.wait_queue < f"{prefix}~")
        .order_by(runs.c.wait_queue, runs.c.seq)
    )
    while head := tx.execute(
        query.where(runs.c.wait_queue > (heads[-1][1] if heads else prefix)).limit(1)
    ).first():
        heads.append((head.seq, head.wait_queue))
    return [wait_queue for _, wait_queue in sorted(heads)]


def longest_waits(tx: Transaction, but_in: Sequence[str] = ()) -> dict[str, datetime]:
    """For each queue, since when its longest-waiting run has been ready for a worker.

    The wait queues in `but_in` do not count.
    """
    waits = oldest_published(tx)
    for_a_slot = ~runs.c.wait_queue.startswith(FOR_MODEL) & runs.c.wait_queue.not_in(but_in)
    for_a_worker = runs.c.published_at.is_not(None) | for_a_slot
    query = select(runs.c.queue, runs.c.waiting_since).where(runs.c.waiting_since.is_not(None), for_a_worker)
    # One row shows that there is trouble. Counting the rest would make every page slow in a backlog.
    for queue, since in tx.execute(query.order_by(runs.c.waiting_since).limit(1)):
        waits[queue] = min(filter(None, [since, waits.get(queue), tx.now]))
    return waits


def oldest_ready(tx: Transaction) -> datetime | None:
    return tx.execute(select(func.min(runs.c.ready_at)).where(runs.c.ready_at.is_not(None))).scalar()


def is_being_worked(tx: Transaction, queue: str, since: datetime) -> bool:
    running = exists().where(runs.c.lease_until > tx.now, runs.c.queue == queue)
    ended = exists().where(runs.c.finished_at > since, runs.c.queue == queue, runs.c.started_at.is_not(None))
    return bool(tx.execute(select(running | ended)).scalar())
