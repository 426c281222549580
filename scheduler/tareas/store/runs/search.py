"""Finding finished runs by their words, their dates and their tasks' names. The last to end comes first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Tuple, and_, false, func, literal, or_, select, text, tuple_

from tareas.errors import InputError
from tareas.records import Page, Run, RunStatus
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import Scope, among, position, starts_with
from tareas.store.people import reading
from tareas.store.runs import files
from tareas.store.runs.runs import StoredRun, by_id
from tareas.store.schema import IS_RESULT, NO_TRIAL, removed_tasks, runs, tasks
from tareas.store.tasks.task_search import matching
from tareas.text import quoted
from tareas.text.words import is_beginning

# Up to so many matches are fetched and sorted. With more, it is quicker to read back from the newest result.
_FEW_RUNS = 10_000
_FEW_TASKS = 500
_EPOCH = datetime.fromtimestamp(0, UTC)
_TICK = timedelta(microseconds=1)
# Compared as a pair, since a bound on the time alone leads SQLite to sort all of `runs_by_outcome`.
_PLACE = tuple_(runs.c.finished_at, runs.c.seq)
_ON_SQLITE = text("SELECT rowid FROM run_words WHERE run_words MATCH :query LIMIT :most")
_ON_POSTGRES = text(
    "SELECT seq FROM runs WHERE words IS NOT NULL "
    "AND array_to_tsvector(string_to_array(words, ' ')) @@ CAST(:query AS tsquery) LIMIT :most"
)


@dataclass(frozen=True)
class Search:
    words: Sequence[str] = ()
    since: datetime | None = None
    until: datetime | None = None

    def __bool__(self) -> bool:
        return bool(self.words or self.since or self.until)


class Tasks(NamedTuple):
    """The tasks that a search finds. `ids` is whole only if they are few."""

    search: str
    ids: list[str]


def tasks_matching(tx: Transaction, search: str) -> Tasks:
    """As the task search does, removed tasks included."""
    ids: list[str] = []
    for table in (tasks, removed_tasks):
        # The index of names holds `seq`, and not `id`.
        found = select(table.c.seq).where(matching(tx, search, table)).limit(_FEW_TASKS + 1).correlate(None)
        ids += tx.execute(select(table.c.id).where(table.c.seq.in_(found))).scalars()
    if not ids and len(search) >= 8:
        # A result can outlive every other trace of its task.
        query = select(runs.c.task_id).where(starts_with(runs.c.task_id, search))
        ids += tx.execute(query.limit(1)).scalars()
    return Tasks(search, ids)


def results(
    tx: Transaction,
    search: Search,
    *,
    of: Tasks | None,
    unread_by: str | None,
    limit: int,
    cursor: str | None,
) -> Page[StoredRun]:
    conditions = [NO_TRIAL, *([reading.unread_by(tx, unread_by)] if unread_by else [])]
    task_id = of.ids[0] if of and len(of.ids) == 1 else None
    if of and len(of.ids) > _FEW_TASKS:
        owners = (
            select(table.c.id).where(table.c.id == runs.c.task_id, matching(tx, of.search, table))
            for table in (tasks, removed_tasks)
        )
        conditions.append(or_(*(owner.scalar_subquery().is_not(None) for owner in owners)))
    elif of and not task_id:
        conditions.append(among(tx, runs.c.task_id, of.ids))
    return _ended(tx, search, conditions, only_results=True, task_id=task_id, limit=limit, cursor=cursor)


def listing(
    tx: Transaction,
    search: Search,
    scope: Scope,
    *,
    task_id: str | None,
    status: RunStatus | None,
    limit: int,
    cursor: str | None,
) -> Page[Run]:
    conditions = scope.filters(runs, runs.c.task_id)
    if status:
        # As an expression, so that the index of the order is used and not that of statuses.
        conditions.append(runs.c.status + "" == status)
    found = _ended(tx, search, conditions, only_results=False, task_id=task_id, limit=limit, cursor=cursor)
    public = files.added_to(tx, [run.public() for run in found.items])
    return Page.model_construct(items=public, next_cursor=found.next_cursor)


def _ended(
    tx: Transaction,
    search: Search,
    conditions: Sequence[ColumnElement[bool]],
    *,
    only_results: bool,
    task_id: str | None,
    limit: int,
    cursor: str | None,
) -> Page[StoredRun]:
    """Results are failures, and successes that were not quiet. Only they have words."""
    position(limit, None)
    query = select(runs.c.id, runs.c.seq, runs.c.finished_at).where(*conditions)
    order = [runs.c.finished_at, runs.c.seq]
    found = _indexed(tx, search.words) if search.words else None
    if found is not None:
        query = query.where(among(tx, runs.c.seq, found))
    elif only_results or search.words:
        # A partial index is used only when the query repeats its condition literally.
        query = query.where(text(IS_RESULT))
        if search.words:
            # PostgreSQL would take a bare LIKE to be rare, and sort every result.
            query = query.where(func.coalesce(and_(*map(_has_word, search.words)), false()))
    else:
        query = query.where(runs.c.finished_at.is_not(None))
    if task_id:
        # As a range, or PostgreSQL would look for a busy task's results among everyone's.
        as_range = (runs.c.task_id >= task_id) & (runs.c.task_id <= task_id)
        query = query.where(as_range if tx.postgres else runs.c.task_id == task_id)
        order = [runs.c.task_id, *order]
    if search.since:
        query = query.where(_place(search.since) <= _PLACE)
    if search.until:
        query = query.where(_place(search.until) > _PLACE)
    if cursor:
        query = query.where(_place_of(cursor) > _PLACE)
    # Only the keys are sorted, since a whole row can be large.
    rows = tx.execute(query.order_by(*(column.desc() for column in order)).limit(limit + 1)).all()
    stored = by_id(tx, [row.id for row in rows[:limit]])
    last = rows[limit - 1] if len(rows) > limit else None
    following = f"{((last.finished_at or _EPOCH) - _EPOCH) // _TICK}-{last.seq}" if last else None
    return Page.model_construct(
        items=[stored[row.id] for row in rows if row.id in stored], next_cursor=following
    )


def _indexed(tx: Transaction, words: Sequence[str]) -> list[int] | None:
    """The runs that have all of the words, unless they are many. A word holds only letters and digits."""
    if tx.postgres:
        # For a beginning of a word, the planner guesses that a scan would soon reach the limit.
        tx.execute(text("SET LOCAL enable_seqscan = off"))
        query = " & ".join(f"'{word}'" + ":*" * is_beginning(word) for word in words)
    else:
        query = " ".join(f'"{word}"' + "*" * is_beginning(word) for word in words)
    values = {"query": query, "most": _FEW_RUNS + 1}
    found = list(tx.execute(_ON_POSTGRES if tx.postgres else _ON_SQLITE, values).scalars())
    if tx.postgres:
        tx.execute(text("SET LOCAL enable_seqscan TO DEFAULT"))
    return found if len(found) <= _FEW_RUNS else None


def _has_word(word: str) -> ColumnElement[bool]:
    return (literal(" ") + runs.c.words + " ").like(f"% {word}%" if is_beginning(word) else f"% {word} %")


def _place(at: datetime, seq: int = 0) -> Tuple:
    return tuple_(literal(at, runs.c.finished_at.type), literal(seq))


def _place_of(cursor: str) -> Tuple:
    if not (parts := re.fullmatch(r"([0-9]{1,17})-([0-9]{1,18})", cursor)):
        raise InputError(f"cursor: expected the next_cursor of an earlier page, got {quoted(cursor)}.")
    return _place(_EPOCH + int(parts[1]) * _TICK, int(parts[2]))
