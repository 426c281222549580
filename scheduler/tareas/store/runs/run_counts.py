"""Counts the runs of tasks that have `max_runs`."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import bindparam, case, exists, null, update

from tareas.store.engine.database import Transaction
from tareas.store.schema import runs, tasks


class Counted(NamedTuple):
    task: str
    run: str
    slot: datetime
    limit: int


_COUNT = (
    update(tasks)
    .where(
        tasks.c.id == bindparam("task"),
        # A slot that comes round again inserts no run.
        exists().where(runs.c.id == bindparam("run"), runs.c.status != "skipped"),
    )
    .values(
        counted_runs=tasks.c.counted_runs + 1,
        counted_slot=bindparam("slot"),
        next_run_at=case((tasks.c.counted_runs + 1 >= bindparam("limit"), null()), else_=tasks.c.next_run_at),
    )
)


def add(tx: Transaction, fired: Sequence[Counted]) -> None:
    """In the transaction that made the runs. A task that reaches its limit has no next run."""
    if fired:
        tx.execute(_COUNT, [entry._asdict() for entry in fired])
