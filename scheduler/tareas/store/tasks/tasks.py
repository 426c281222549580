"""Rows of `scheduled_tasks`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal, Self

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, literal_column, select, update

from tareas.records import Source, Task, TaskStatus, Trouble
from tareas.records.task import Follower
from tareas.schedules import MANUAL, zone_named
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import AnyRow, Scope, among, columns_for, only, starts_with
from tareas.store.schema import tasks
from tareas.store.tasks.task_search import folded_name
from tareas.task.chains import AfterOn
from tareas.task.definition import Definition, Options
from tareas.task.stored_options import read_options
from tareas.text import quoted


@dataclass(frozen=True, slots=True)
class StoredTask:
    seq: int
    id: str
    name: str
    schedule: str
    rule: str
    cron: str | None
    timezone: str
    prompt: str
    oneshot: bool
    trusted: bool
    options_json: str
    status: TaskStatus
    source: Source | Literal["chat"]
    digest: str
    owner: str | None
    config_path: str | None
    created_at: datetime
    anchored_at: datetime
    next_run_at: datetime | None
    paused_at: datetime | None
    paused_run_at: datetime | None
    paused_by_agent: bool
    pause_guarded: bool
    last_run_at: datetime | None
    last_success_at: datetime | None
    failures: int
    counted_runs: int
    counted_slot: datetime | None
    alerted_at: datetime | None
    failed_past_precheck: bool
    overdue_at: datetime | None
    last_result: str | None
    last_result_at: datetime | None
    note: str | None
    webhook_result: str | None
    webhook_result_at: datetime | None
    webhook_note: str | None
    chat: str | None
    after: str | None
    after_on: AfterOn
    after_id: str | None
    after_by_agent: bool
    after_alerted_at: datetime | None
    edited_by_agent: bool
    reload_hold: str | None
    paused_by_reload: bool
    host: str | None

    @property
    def by_people(self) -> bool:
        """Only people have made and edited it, so its results may reach a trusted run."""
        return self.source in ("person", "config") and not self.edited_by_agent

    @property
    def options(self) -> Options:
        return read_options(self.options_json).options

    @property
    def obstacle(self) -> str | None:
        """Why its options rule out running or editing it here."""
        obstacle = read_options(self.options_json).obstacle
        return obstacle and f"Task {quoted(self.name)} {obstacle}"

    @property
    def coming_run_at(self) -> datetime | None:
        """The next run whether paused or not; None for a one-shot that has fired."""
        return self.next_run_at or self.paused_run_at

    @property
    def ended(self) -> bool:
        """Its calendar leaves it no slot."""
        return not (self.coming_run_at or self.oneshot or self.rule == MANUAL)

    def with_webhook_memory(self) -> Self:
        """The task as a webhook's run sees it: with the note and the last result that such runs keep
        separately.
        """
        task = self if self.webhook_note is None else replace(self, note=self.webhook_note)
        at = self.webhook_result_at
        if at and at >= (self.last_result_at or at):
            return replace(task, last_result=self.webhook_result, last_result_at=at)
        return task

    def outside_calendar(self, now: datetime) -> str | None:
        """Why no event may start it now."""
        calendar, zone = self.options.calendar(), zone_named(self.timezone)
        if self.ended or now > (calendar.end(zone) or now):
            return "The task has ended."
        return f"The task starts on {self.options.starts}." if now < (calendar.start(zone) or now) else None

    def definition(self) -> Definition:
        return Definition.model_construct({*self.options.model_fields_set}, **self._fields(Definition))

    def public(
        self, *, blocked: bool, troubles: tuple[Trouble, ...] = (), followers: tuple[Follower, ...] = ()
    ) -> Task:
        return Task.model_construct(
            {*self.options.model_fields_set},
            **self._fields(Task),
            blocked=blocked,
            troubles=troubles,
            ended=self.ended,
            followers=followers,
        ).masked()

    def _fields(self, shape: type[Definition]) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in shape.model_fields.keys() & _NAMES}
        return vars(self.options) | own


# The source of a task that exists only to carry the run that a person's message started.
HIDDEN = "chat"

COLUMNS = columns_for(StoredTask, tasks)
_NAMES = {column.key for column in COLUMNS}
_BY_ID = select(*COLUMNS).where(tasks.c.id == bindparam("task_id"))
_LOCK = _BY_ID.with_for_update()
_UPDATE = update(tasks).where(tasks.c.id == bindparam("task_id"))
# Spelled out, because a database uses a partial index only for a condition that it can see.
_BY_AGENTS = tasks.c.source == literal_column("'agent'")


def seen_in(scope: Scope) -> list[ColumnElement[bool]]:
    return [tasks.c.source != HIDDEN, *scope.filters(tasks, tasks.c.id)]


def stored(row: AnyRow) -> StoredTask:
    return StoredTask(*row[: len(COLUMNS)])


def get(tx: Transaction, task_id: str) -> StoredTask | None:
    row = tx.execute(_BY_ID, {"task_id": task_id}).first()
    return stored(row) if row else None


def by_id(tx: Transaction, ids: Collection[str]) -> dict[str, StoredTask]:
    return {row.id: stored(row) for row in tx.execute(select(*COLUMNS).where(among(tx, tasks.c.id, ids)))}


def lock(tx: Transaction, task_id: str) -> StoredTask | None:
    row = tx.execute(_LOCK, {"task_id": task_id}).first()
    return stored(row) if row else None


def find(tx: Transaction, reference: str, scope: Scope) -> StoredTask:
    """The task with this id, else this name, else this id prefix."""
    query = select(*COLUMNS).where(*seen_in(scope)).limit(5)
    ways = [tasks.c.name == reference.strip(), starts_with(tasks.c.id, reference)]
    if len(reference) == 36:
        ways.reverse()
    rows = tx.execute(query.where(ways[0])).all() or tx.execute(query.where(ways[1])).all()
    return stored(only(rows, "task", reference))


def namesake(tx: Transaction, task: StoredTask, scope: Scope) -> str | None:
    """The id of another task with its name."""
    others = select(tasks.c.id).where(tasks.c.name == task.name, tasks.c.id != task.id)
    return tx.execute(others.where(*seen_in(scope)).limit(1)).scalar()


def is_named(tx: Transaction, name: str, scope: Scope) -> bool:
    return (
        tx.execute(select(tasks.c.id).where(tasks.c.name == name, *seen_in(scope)).limit(1)).first()
        is not None
    )


def recent_names(tx: Transaction, scope: Scope) -> list[str]:
    query = select(tasks.c.name).where(*seen_in(scope))
    return list(tx.execute(query.order_by(tasks.c.seq.desc()).limit(500)).scalars())


def soonest(tx: Transaction, limit: int) -> list[StoredTask]:
    query = select(*COLUMNS).where(tasks.c.next_run_at.is_not(None)).order_by(tasks.c.next_run_at)
    return [stored(row) for row in tx.execute(query.limit(limit))]


def overdue_ids(tx: Transaction, limit: int) -> list[str]:
    return list(tx.execute(select(tasks.c.id).where(tasks.c.overdue_at <= tx.now).limit(limit)).scalars())


def twin_by_agent(
    tx: Transaction, digest: str, owner: str | None, parent_id: str | None
) -> StoredTask | None:
    same = (tasks.c.digest == digest, tasks.c.owner == owner, tasks.c.parent_id == parent_id)
    still_to_run = (
        tasks.c.next_run_at.is_not(None) | tasks.c.paused_run_at.is_not(None) | (tasks.c.rule == MANUAL)
    )
    row = tx.execute(select(*COLUMNS).where(_BY_AGENTS, *same, still_to_run)).first()
    return stored(row) if row else None


def count_by_agents(tx: Transaction, owner: str | None) -> int:
    count: int = tx.execute(select(func.count()).where(_BY_AGENTS, tasks.c.owner == owner)).scalar_one()
    return count


def add(tx: Transaction, rows: Sequence[Mapping[str, Any]]) -> None:
    tx.execute(insert(tasks), [{**row, "folded_name": folded_name(row["name"])} for row in rows])
    tx.wake_beat()


def change(tx: Transaction, task_id: str, **values: Any) -> None:
    if "name" in values:
        values["folded_name"] = folded_name(values["name"])
    tx.run(_UPDATE, {"task_id": task_id, **values})


def remove(tx: Transaction, task_id: str) -> None:
    tx.execute(delete(tasks).where(tasks.c.id == task_id))
