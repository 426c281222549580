"""Deletes old history, a small batch at a time."""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    LargeBinary,
    Select,
    Table,
    Text,
    and_,
    bindparam,
    cast,
    delete,
    exists,
    func,
    literal,
    select,
    tuple_,
    union,
)

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import AnyRow, among
from tareas.store.schema import (
    IS_KEPT,
    approvals,
    daily_totals,
    deliveries,
    diffs,
    events,
    files,
    finished_oneshots,
    grants,
    inputs,
    processes,
    read_marks,
    removed_tasks,
    requests,
    runs,
    sessions,
    snapshots,
    steps,
    tasks,
    webhook_receipts,
)
from tareas.store.tasks.webhooks import RECEIPT_AGE

# Changes to tasks, grants and spend are small, and are asked about long after the runs are gone.
LEDGER_AGE = timedelta(days=400)
# SQLite may write every page that it frees to its log, so deleting takes as much room as it will give.
_BYTES_IN_A_BATCH = 2 * 1024**2
# A row for a grant, or for an agent's change to a task, also names a run. But it outlasts that run.
_STARTS_AND_ENDS = ("started", "tried", "replied", "cancelled")
_REQUESTS = ("asked", "approved", "denied", "answered", "expired", "withdrawn")
_ABOUT_A_RUN = events.c.run_id.is_not(None) & events.c.action.in_([*_STARTS_AND_ENDS, *_REQUESTS])
_TASKS = (tasks, removed_tasks)
# A finished one-shot is kept while the config file has it, so that a rename does not run it again.
_STILL_IN_THE_FILE = removed_tasks.c.file.is_not(None) & exists().where(
    finished_oneshots.c.name == removed_tasks.c.name
)


def prune_runs(tx: Transaction, since: datetime | None, before: datetime, limit: int) -> datetime | None:
    """Delete runs that finished in [since, before). Returns where to go on from, or None at the end."""
    no_last_success = (
        ~exists().where(table.c.id == runs.c.task_id, table.c.last_success_run_id == runs.c.id)
        for table in _TASKS
    )
    still_denies = exists().where(approvals.c.run_id == runs.c.id, approvals.c.denied_until > tx.now)
    query = select(runs.c.id, runs.c.finished_at).where(
        runs.c.finished_at < before,
        *no_last_success,
        ~still_denies,
        ~exists().where(snapshots.c.run_id == runs.c.id, IS_KEPT),
        ~among(tx, runs.c.id, _still_answered(tx)),
    )
    if since:
        query = query.where(runs.c.finished_at >= since)
    parts = (steps, files, diffs, inputs, approvals, read_marks)
    size = sum((_size_of_parts(tx, table) for table in parts), _size(tx, runs))
    rows, room = _batch(tx, query.order_by(runs.c.finished_at).limit(limit), size, _BYTES_IN_A_BATCH)
    ids = [row.id for row in rows]
    for table in parts:
        _delete_unlocked(tx, table, table.c.run_id.in_(ids))
    emptied = (~exists().where(table.c.run_id == runs.c.id) for table in parts)
    tx.execute(delete(runs).where(runs.c.id.in_(ids), *emptied))
    return rows[-1].finished_at if len(rows) == limit or room <= 0 else None


def prune_the_rest(tx: Transaction, before: datetime, limit: int) -> bool:
    """True if more remains."""
    long_ago = min(before, tx.now - LEDGER_AGE)
    old: list[tuple[Table, ColumnElement[bool]]] = [
        (deliveries, (deliveries.c.created_at < before) & deliveries.c.not_before.is_(None)),
        (approvals, approvals.c.run_id.is_(None) & (approvals.c.decided_at < before)),
        (requests, requests.c.created_at < min(before, tx.now - timedelta(days=1))),
        (webhook_receipts, webhook_receipts.c.created_at < min(before, tx.now - RECEIPT_AGE)),
        (grants, grants.c.expires_at < tx.now),
        (removed_tasks, (removed_tasks.c.removed_at < before) & ~_STILL_IN_THE_FILE),
        (snapshots, and_(*(~exists().where(table.c.id == snapshots.c.task_id) for table in _TASKS))),
        (snapshots, IS_KEPT & (snapshots.c.taken_at < long_ago)),
        (sessions, sessions.c.expires_at < tx.now),
        (processes, processes.c.silent_at < tx.now - timedelta(hours=1)),
        (events, _ABOUT_A_RUN & (events.c.at < before) & ~exists().where(runs.c.id == events.c.run_id)),
        (events, events.c.at < long_ago),
        # The installation's totals stay: they are counters that must never go down.
        (
            daily_totals,
            (daily_totals.c.day < long_ago.date().isoformat()) & ~daily_totals.c.scope.startswith("*"),
        ),
    ]
    room, more = _BYTES_IN_A_BATCH, False
    for table, condition in old:
        key = list(table.primary_key)
        rows, room = _batch(tx, select(*key).where(condition).limit(limit), _size(tx, table), room)
        if rows:
            one = delete(table).where(*(column == bindparam(column.key) for column in key))
            tx.execute(one, [{column.key: row._mapping[column] for column in key} for row in rows])
        if room <= 0:
            return True
        more = more or len(rows) == limit
    return more


def gone_for_good(tx: Transaction, task_ids: Collection[str]) -> set[str]:
    """Those that are no task, and cannot be brought back as one."""
    # One statement, so that a task that moves between the tables is seen in one of them.
    known = union(*(select(table.c.id).where(among(tx, table.c.id, task_ids)) for table in _TASKS))
    return set(task_ids) - set(tx.execute(known).scalars())


def _still_answered(tx: Transaction) -> list[str]:
    """A reply that is not over reads the whole conversation, and the input of its first run."""
    replied_to = select(runs.c.reply_to).where(runs.c.reply_to.is_not(None))
    chain = replied_to.where(runs.c.finished_at.is_(None)).cte(recursive=True)
    chain = chain.union(replied_to.where(runs.c.id == chain.c.reply_to))
    return [*tx.execute(select(chain.c.reply_to)).scalars()]


def _batch(
    tx: Transaction, query: Select[*tuple[Any, ...]], size: ColumnElement[int], room: int
) -> tuple[list[AnyRow], int]:
    """Locks rows until they fill `room` bytes, and returns them with the room that is left."""
    rows = []
    # SQLite reads a text to measure it, but only as each row is asked for.
    with tx.execute(query.add_columns(size.label("bytes")).with_for_update(skip_locked=True)) as found:
        for row in found:
            rows.append(row)
            if (room := room - row.bytes) <= 0:
                break
    return rows, room


def _size(tx: Transaction, table: Table) -> ColumnElement[int]:
    """The bytes of a row's texts and files."""
    total: ColumnElement[int] = literal(0)
    for column in table.c:
        kind = getattr(column.type, "impl", column.type)
        if isinstance(kind, Text | LargeBinary):
            as_bytes = cast(column, LargeBinary) if isinstance(kind, Text) else column
            total += func.coalesce(func.octet_length(column) if tx.postgres else func.length(as_bytes), 0)
    return total


def _size_of_parts(tx: Transaction, table: Table) -> ColumnElement[int]:
    total = func.coalesce(func.sum(_size(tx, table)), 0)
    return select(total).where(table.c.run_id == runs.c.id).scalar_subquery()


def _delete_unlocked(tx: Transaction, table: Table, which: ColumnElement[bool]) -> None:
    """A row that another transaction holds is left for the next time."""
    key = list(table.primary_key)
    batch = select(*key).where(which).with_for_update(skip_locked=True).correlate(None)
    tx.execute(delete(table).where(tuple_(*key).in_(batch)))
