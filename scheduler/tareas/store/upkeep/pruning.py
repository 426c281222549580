"""Deletes old history, a small batch at a time."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Table, and_, delete, exists, select, tuple_

from tareas.store.engine.database import Transaction
from tareas.store.runs import diffs as changed
from tareas.store.runs import files as attached
from tareas.store.schema import (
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

# Decisions and spend are small, and are asked about long after the runs are gone.
LEDGER_AGE = timedelta(days=400)
# Freeing a file's pages holds SQLite's write lock.
_BYTES_IN_A_BATCH = 50 * 1024**2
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
        runs.c.finished_at < before, *no_last_success, ~still_denies
    )
    if since:
        query = query.where(runs.c.finished_at >= since)
    rows = tx.execute(query.order_by(runs.c.finished_at).limit(limit).with_for_update(skip_locked=True)).all()
    ids: list[str] = []
    owned, size = attached.of_runs(tx, [row.id for row in rows]), 0
    diff_sizes = changed.sizes(tx, [row.id for row in rows])
    for row in rows:
        ids.append(row.id)
        size += sum(file.size for file in owned[row.id]) + diff_sizes.get(row.id, 0)
        if size >= _BYTES_IN_A_BATCH:
            break
    parts = (steps, files, diffs, inputs, approvals, read_marks)
    for table in parts:
        _delete_unlocked(tx, table, table.c.run_id.in_(ids))
    emptied = (~exists().where(table.c.run_id == runs.c.id) for table in parts)
    tx.execute(delete(runs).where(runs.c.id.in_(ids), *emptied))
    return rows[len(ids) - 1].finished_at if len(rows) == limit or len(ids) < len(rows) else None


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
        (sessions, sessions.c.expires_at < tx.now),
        (processes, processes.c.silent_at < tx.now - timedelta(hours=1)),
        (events, events.c.at < long_ago),
        # The installation's totals stay: they are counters that must never go down.
        (
            daily_totals,
            (daily_totals.c.day < long_ago.date().isoformat()) & ~daily_totals.c.scope.startswith("*"),
        ),
    ]
    return limit in [_delete_unlocked(tx, table, condition, limit) for table, condition in old]


def _delete_unlocked(
    tx: Transaction, table: Table, which: ColumnElement[bool], limit: int | None = None
) -> int:
    """A row that another transaction holds is left for the next time."""
    key = list(table.primary_key)
    batch = select(*key).where(which).limit(limit).with_for_update(skip_locked=True).correlate(None)
    return tx.execute(delete(table).where(tuple_(*key).in_(batch))).rowcount
