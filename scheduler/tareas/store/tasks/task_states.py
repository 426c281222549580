"""Listing and counting tasks by state. Each state is a few lookups in indexes of only the unusual rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    RowMapping,
    Select,
    func,
    literal,
    select,
    text,
    true,
    union_all,
)

from tareas.records import Page, TaskState
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import Scope, among, page, position
from tareas.store.schema import NO_TRIAL, runs, tasks
from tareas.store.schema import daily_totals as days
from tareas.store.schema.ledger_tables import COSTLY
from tareas.store.schema.task_tables import FAILING, LONG_OPTIONS, PAUSED, SHORT_OPTIONS, WITH_COMMANDS
from tareas.store.tasks import task_search
from tareas.store.tasks.tasks import COLUMNS, StoredTask, seen_in, stored

_Query = Select[*tuple[Any, ...]]
_NO_OPTIONS = "{}"
_SEQS = select(tasks.c.seq).correlate(None)
# Keeps a database from walking the whole table in its order to find a few rows.
_UNINDEXED_SEQ = tasks.c.seq + 0
_FEW = 5000
_COUNT = select(func.count()).select_from(tasks)
_ACTIVE = tasks.c.status == "active"
# What becomes of a trial says nothing of its task's state.
_UNFINISHED = runs.c.finished_at.is_(None) & NO_TRIAL
# The default is for spinning disks, and makes PostgreSQL read whole rows where a narrow index has the answer.
_PREFER_INDEXES = text("SELECT set_config('random_page_cost', '1.1', true)")
_WITH_LATE_ONES = ("overdue", "attention")


@dataclass(frozen=True)
class Troubled:
    """Troubles that SQL cannot work out from the tasks' rows, so the caller supplies them."""

    # A next run from before this should have fired.
    late_before: datetime
    overdue_ids: Collection[str] = ()
    # Tasks in any other trouble, by id or by their stored options. The last two count only for active or
    # trusted tasks.
    ids: Collection[str] = ()
    options: Collection[str] = ()
    active_options: Collection[str] = ()
    trusted_options: Collection[str] = ()


class Spent(NamedTuple):
    id: str
    options_json: str
    tokens: int
    cost: float


def _with_ids(tx: Transaction, ids: Collection[str]) -> list[_Query]:
    return [_SEQS.where(among(tx, tasks.c.id, ids))] if ids else []


def _with_options(tx: Transaction, query: _Query, options: Collection[str]) -> list[_Query]:
    plain = [query.where(tasks.c.options_json == _NO_OPTIONS)] if _NO_OPTIONS in options else []
    chosen = query.where(among(tx, tasks.c.options_json, options))
    return plain + [chosen.where(text(size)) for size in (SHORT_OPTIONS, LONG_OPTIONS) if options]


def _but_for_lateness(tx: Transaction, troubled: Troubled) -> dict[TaskState, list[_Query]]:
    """For each state, the queries that find its tasks, apart from late ones.

    "attention" lists only the troubles that have no state of their own.
    """
    waiting = select(runs.c.task_id).where(_UNFINISHED, runs.c.status == "waiting")
    return {
        "failing": [_SEQS.where(text(FAILING))],
        "blocked": [_SEQS.where(tasks.c.id.in_(waiting))],
        "overdue": [_SEQS.where(tasks.c.overdue_at <= tx.now), *_with_ids(tx, troubled.overdue_ids)],
        "paused": [_SEQS.where(text(PAUSED))],
        "attention": [
            *_with_ids(tx, troubled.ids),
            *_with_options(tx, _SEQS, troubled.options),
            *_with_options(tx, _SEQS.where(_ACTIVE), troubled.active_options),
            *_with_options(tx, _SEQS.where(tasks.c.trusted), troubled.trusted_options),
        ],
    }


def _parts_of(state: TaskState) -> tuple[TaskState, ...]:
    return ("failing", "blocked", "overdue", "attention") if state == "attention" else (state,)


class Selection:
    """The tasks that a caller sees and a search finds."""

    def __init__(self, tx: Transaction, scope: Scope, search: str | None, troubled: Troubled) -> None:
        self._tx, self._troubled = tx, troubled
        self._late = tasks.c.next_run_at <= troubled.late_before
        self._seen, self._wanted = seen_in(scope), seen_in(scope)
        # The filters for late tasks. Hidden tasks are never late, so they need no filter, and an index often
        # suffices.
        self._narrowing = scope.filters(tasks, tasks.c.id)
        # How many a search found, if they are few.
        self._found: int | None = None
        self._matching = [task_search.matching(tx, search)] if search else []
        if tx.postgres:
            tx.execute(_PREFER_INDEXES)
        if search:
            few = tx.execute(_SEQS.where(*self._matching, *self._wanted).limit(_FEW + 1)).scalars().all()
            self._found = len(few) if len(few) <= _FEW else None
        # So that the names are read once.
        found = self._matching if self._found is None else [among(tx, tasks.c.seq, few)]
        self._wanted += found
        self._narrowing += found

    def _in(
        self, state: TaskState | None, cursor: int, most: int, *, back: bool
    ) -> list[ColumnElement[bool]]:
        """The conditions for a page of tasks in `state`.

        It reads at most `most` late ones, since without a beat all are late.
        """
        if state is None:
            return self._wanted
        every = _but_for_lateness(self._tx, self._troubled)
        parts = [query for part in _parts_of(state) for query in every[part]]
        if state in _WITH_LATE_ONES:
            many = select(tasks.c.next_run_at).where(self._late).offset(_FEW).limit(1)
            seq = tasks.c.seq if self._tx.execute(many).first() else _UNINDEXED_SEQ
            late = _SEQS.where(self._late, seq <= cursor if back else seq > cursor, *self._narrowing)
            parts.append(select(late.order_by(seq.desc() if back else seq).limit(most).subquery().c.seq))
        return [*self._wanted, tasks.c.seq.in_(union_all(*parts))]

    def page(self, state: TaskState | None, *, limit: int, cursor: str | None) -> Page[StoredTask]:
        after = position(limit, cursor) or 0
        query = select(*COLUMNS).where(*self._in(state, after, limit + 1, back=False))
        return page(self._tx, query, tasks.c.seq, stored, limit=limit, cursor=cursor)

    def cursor_before(self, state: TaskState | None, *, limit: int, cursor: str) -> str | None:
        """That of the page before. None if it is the first."""
        wanted = self._in(state, int(cursor), limit + 1, back=True)
        earlier = _SEQS.where(*wanted, tasks.c.seq <= int(cursor)).order_by(tasks.c.seq.desc())
        seq = self._tx.execute(earlier.offset(limit).limit(1)).scalar()
        return None if seq is None else str(seq)

    def counts(self, states: Sequence[TaskState]) -> dict[TaskState | None, int]:
        """Under None, whatever their state."""
        if self._matching and self._found is None:
            # SQLite answers this from two indexes, and would otherwise read each late task's row.
            is_late = self._late if self._tx.postgres else tasks.c.seq.in_(_SEQS.where(self._late))
            late_ones = func.count().filter(is_late)
            total, late = self._tx.execute(_COUNT.add_columns(late_ones).where(*self._wanted)).one()
        else:
            total = self._count(*self._seen) if self._found is None else self._found
            late = self._count(self._late, *self._narrowing)
        if not total:
            return dict.fromkeys((None, *states), 0)
        found = self._counts_but_for_lateness()
        return {None: total} | {s: found[s] + (late if s in _WITH_LATE_ONES else 0) for s in states}

    def _counts_but_for_lateness(self) -> RowMapping:
        """Count every state in one query, leaving out late tasks.

        Most tasks that need attention have another state too.
        """
        parts = _but_for_lateness(self._tx, self._troubled)
        named = (
            query.add_columns(literal(state).label("state")) for state in parts for query in parts[state]
        )
        members = union_all(*named).subquery()
        on_time = tasks.c.next_run_at.is_(None) | ~self._late
        counts = []
        for state in parts:
            counted = members.c.state.in_(_parts_of(state)) & (
                on_time if state in _WITH_LATE_ONES else true()
            )
            counts.append(func.count(members.c.seq.distinct()).filter(counted).label(state))
        query = select(*counts).join_from(members, tasks, tasks.c.seq == members.c.seq)
        return self._tx.execute(query.where(*self._seen, *self._matching)).mappings().one()

    def _count(self, *conditions: ColumnElement[bool]) -> int:
        count: int = self._tx.execute(_COUNT.where(*conditions)).scalar_one()
        return count


def options_in_use(tx: Transaction) -> list[str]:
    each = select(tasks.c.options_json).distinct()
    found = (tx.execute(each.where(text(size))).scalars() for size in (SHORT_OPTIONS, LONG_OPTIONS))
    return [_NO_OPTIONS, *(options for some in found for options in some)]


def with_several_commands(tx: Transaction) -> list[StoredTask]:
    """At least those whose prompt has a "$ " line with another, or a `verify`, after it."""
    several = tasks.c.prompt.like("%$ %\n$ %") | tasks.c.options_json.like('%"verify"%')
    query = select(*COLUMNS).where(text(WITH_COMMANDS), several)
    return [stored(row) for row in tx.execute(query)]


def alerted_with_deadline(tx: Transaction) -> list[tuple[str, datetime, datetime]]:
    """The id, `alerted_at` and `overdue_at` of each task that has both."""
    query = select(tasks.c.id, tasks.c.alerted_at, tasks.c.overdue_at)
    alerted = query.where(tasks.c.alerted_at.is_not(None), tasks.c.overdue_at.is_not(None))
    return [row[:] for row in tx.execute(alerted)]


def _spent_today(tx: Transaction) -> _Query:
    query = select(tasks.c.id, tasks.c.options_json, days.c.tokens, days.c.cost)
    return query.where(days.c.scope == tasks.c.id, days.c.day == tx.now.date().isoformat())


def spent_by(tx: Transaction, ids: Collection[str]) -> list[Spent]:
    return [Spent(*row) for row in tx.execute(_spent_today(tx).where(among(tx, days.c.scope, ids)))]


def big_spenders(tx: Transaction, lowered: Collection[str]) -> list[Spent]:
    """Today's spend of the tasks that have passed a default budget, and of those with these options."""
    queries = [_spent_today(tx).where(text(f"({COSTLY})")), *_with_options(tx, _spent_today(tx), lowered)]
    return [Spent(*row) for query in queries for row in tx.execute(query)]


def unfinished_runs(tx: Transaction, ids: Collection[str]) -> list[tuple[str, str, str]]:
    """The task, status and queue of each, without repeats."""
    query = select(runs.c.task_id, runs.c.status, runs.c.queue).distinct()
    return [row[:] for row in tx.execute(query.where(_UNFINISHED, among(tx, runs.c.task_id, ids)))]


def queued_outside(tx: Transaction, queues: Collection[str]) -> list[str]:
    """The tasks with a run that waits on any other queue."""
    query = select(runs.c.task_id).where(_UNFINISHED, runs.c.status == "queued", runs.c.queue.not_in(queues))
    return list(tx.execute(query).scalars())


def last_failures(tx: Transaction, ids: Collection[str]) -> dict[str, str | None]:
    """The start of the reason of each task's latest failed run."""
    if not ids:
        return {}
    failed = select(func.substr(runs.c.reason, 1, 400)).where(
        runs.c.task_id == tasks.c.id, runs.c.status == "failed", NO_TRIAL
    )
    latest = failed.order_by(runs.c.seq.desc()).limit(1).scalar_subquery()
    query = select(tasks.c.id, latest).where(among(tx, tasks.c.id, ids))
    return {row[0]: row[1] for row in tx.execute(query)}
