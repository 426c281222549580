"""Questions about past runs."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache, partial

from sqlalchemy import Executable, bindparam, func, select, union_all

from tareas.records import UNFINISHED, Page, Run, RunStatus
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import Scope, columns_for, page, record, starts_with
from tareas.store.runs import files
from tareas.store.runs.runs import COLUMNS, StoredRun
from tareas.store.schema import NO_TRIAL, runs

_PUBLIC = select(*columns_for(Run, runs))
_run = partial(record, Run)


def listing(
    tx: Transaction,
    scope: Scope,
    *,
    task_id: str | None,
    status: RunStatus | None,
    limit: int,
    cursor: str | None,
) -> Page[Run]:
    query = _PUBLIC.where(*scope.filters(runs, runs.c.task_id))
    if task_id:
        query = query.where(runs.c.task_id == task_id)
    if status in UNFINISHED:
        # As a subquery, so that the small index of unfinished runs is used instead of the order.
        unfinished = select(runs.c.seq).where(runs.c.finished_at.is_(None), runs.c.status == status)
        query = query.where(runs.c.seq.in_(unfinished.order_by(runs.c.task_id).limit(10**9).correlate(None)))
    elif status:
        query = query.where(runs.c.status == status, runs.c.finished_at.is_not(None))
    found = page(tx, query, runs.c.seq, _run, limit=limit, cursor=cursor, newest_first=True)
    return Page.model_construct(items=files.added_to(tx, found.items), next_cursor=found.next_cursor)


def latest(tx: Transaction, task_id: str, limit: int) -> list[Run]:
    """Newest first, without trials."""
    query = _PUBLIC.where(runs.c.task_id == task_id, NO_TRIAL).order_by(runs.c.seq.desc())
    return [_run(row) for row in tx.execute(query.limit(limit))]


def finished_since(tx: Transaction, since: datetime, limit: int) -> list[Run]:
    query = _PUBLIC.where(runs.c.finished_at > since).order_by(runs.c.finished_at.desc()).limit(limit)
    return [_run(row) for row in reversed(tx.execute(query).all())]


def removed_task_id(tx: Transaction, reference: str, scope: Scope) -> str | None:
    """The id of the latest task, since removed, whose runs bear this id prefix or name."""
    query = select(runs.c.task_id).where(*scope.filters(runs, runs.c.task_id))
    by_id = (
        tx.execute(query.where(starts_with(runs.c.task_id, reference)).distinct().limit(2)).scalars().all()
    )
    if len(by_id) == 1 and len(reference) >= 8:
        return str(by_id[0])
    named = query.where(runs.c.task_name == reference.strip()).order_by(runs.c.seq.desc()).limit(1)
    return tx.execute(named).scalar()


def recent_statuses(tx: Transaction, task_ids: Sequence[str], each: int) -> dict[str, list[RunStatus]]:
    """The last few statuses of each task, oldest first."""
    found: dict[str, list[RunStatus]] = {task_id: [] for task_id in task_ids}
    if task_ids:
        values = {f"task_{at}": task_id for at, task_id in enumerate(task_ids)}
        for row in sorted(tx.execute(_latest_of(len(task_ids), each), values), key=lambda row: row.seq):
            found[row.task_id].append(row.status)
    return found


@lru_cache(maxsize=64)
def _latest_of(tasks: int, each: int) -> Executable:
    """Building it takes longer than running it."""
    latest = select(runs.c.task_id, runs.c.status, runs.c.seq).where(NO_TRIAL)
    latest = latest.order_by(runs.c.seq.desc()).limit(each)
    of_each = (latest.where(runs.c.task_id == bindparam(f"task_{at}")) for at in range(tasks))
    return union_all(*(select(query.subquery()) for query in of_each))


def covering(tx: Transaction, task_id: str, start: datetime, end: datetime) -> StoredRun | None:
    """The timed run that was due in [start, end), or that caught up for slots which include that time."""
    query = select(*COLUMNS).where(runs.c.task_id == task_id, ~runs.c.manual, runs.c.due_at >= start)
    row = tx.execute(query.order_by(runs.c.due_at).limit(1)).first()
    return StoredRun(*row) if row and (row.missed_from or row.due_at) < end else None


def manual_between(tx: Transaction, task_id: str, start: datetime, end: datetime) -> StoredRun | None:
    due = (runs.c.due_at >= start, runs.c.due_at < end)
    query = select(*COLUMNS).where(runs.c.task_id == task_id, runs.c.manual, NO_TRIAL, *due)
    row = tx.execute(query.order_by(runs.c.seq.desc()).limit(1)).first()
    return StoredRun(*row) if row else None


def recent_lateness(tx: Transaction, limit: int) -> list[float]:
    """Seconds from due to started, for the latest timed runs."""
    latest = select(runs.c.due_at, runs.c.started_at, runs.c.manual).order_by(runs.c.seq.desc()).limit(limit)
    rows = tx.execute(latest)
    return [
        (row.started_at - row.due_at).total_seconds() for row in rows if row.started_at and not row.manual
    ]


def unfinished_counts(tx: Transaction) -> list[tuple[str, RunStatus, int, datetime | None]]:
    """Per queue and status: how many runs, and since when the oldest has been ready for a worker."""
    since = func.min(func.coalesce(runs.c.waiting_since, runs.c.published_at, runs.c.ready_at))
    unfinished = select(runs.c.seq).where(runs.c.finished_at.is_(None)).correlate(None)
    query = select(runs.c.queue, runs.c.status, func.count(), since).where(runs.c.seq.in_(unfinished))
    return [
        (row[0], row[1], row[2], row[3]) for row in tx.execute(query.group_by(runs.c.queue, runs.c.status))
    ]
