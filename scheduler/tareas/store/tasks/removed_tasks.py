"""Rows of `removed_tasks`: what is needed to bring a task back.

A task's whole row is kept as JSON, so a column that is added to `scheduled_tasks` needs nothing here.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Table, delete, func, insert, select, update

from tareas.records import Page
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import AnyRow, Scope, only, page, starts_with
from tareas.store.schema import grants, removed_tasks, tasks
from tareas.store.schema.columns import Instant, instant_text
from tareas.store.tasks import task_search
from tareas.store.tasks.tasks import COLUMNS, StoredTask

# Lists and pruning read these, so they are columns too.
_COPIED = ("id", "name", "folded_name", "owner", "parent_id", "last_success_run_id")
_ALL = select(removed_tasks)


@dataclass(frozen=True)
class RemovedTask:
    task: StoredTask
    removed_at: datetime
    # It is a one-shot whose run had ended.
    finished: bool
    # The config file that it came from, if any.
    file: str | None
    row: dict[str, Any] = field(repr=False)
    grants: list[dict[str, Any]]


def put_away(tx: Transaction, task_id: str, *, finished: bool, with_grants: bool) -> None:
    """Moves a locked task here."""
    row = _by_key(tasks, tx.execute(delete(tasks).where(tasks.c.id == task_id).returning(tasks)).one())
    # Not left in their table, where a retry of one of its runs would find them.
    held = tx.execute(delete(grants).where(grants.c.task_id == task_id).returning(grants)).all()
    content = {"task": row, "grants": [_by_key(grants, grant) for grant in held if with_grants]}
    values = {
        "file": row["config_path"] or row["former_config_path"],
        "finished": finished,
        "removed_at": tx.now,
        "content": json.dumps(content, default=instant_text),
    }
    tx.execute(insert(removed_tasks), values | {key: row[key] for key in _COPIED})


def put_back(tx: Transaction, removed: RemovedTask, changes: Mapping[str, Any], *, with_grants: bool) -> None:
    row = removed.row | dict(changes)
    row["folded_name"] = task_search.folded_name(row["name"])
    if row["import_key"] and _has(tx, "import_key", row["import_key"]):
        row["import_key"] = None
    # It keeps its place in the list, unless that number has been given to another task or still could be.
    if _has(tx, "seq", row["seq"]) or row["seq"] > (tx.execute(select(func.max(tasks.c.seq))).scalar() or 0):
        del row["seq"]
    # While a retry or a reply is under way, a hidden task has its id. That run now goes on as the task's.
    if not tx.execute(update(tasks).where(tasks.c.id == row["id"]).values(row)).rowcount:
        tx.execute(insert(tasks), row)
    for grant in removed.grants if with_grants else ():
        tx.execute(insert(grants), {key: value for key, value in grant.items() if key != "seq"})
    tx.execute(delete(removed_tasks).where(removed_tasks.c.id == row["id"]))
    tx.wake_beat()


def find(tx: Transaction, reference: str, scope: Scope) -> RemovedTask:
    """The one with this id, else the latest of this name, else the one with this id prefix."""
    query = _ALL.where(*scope.filters(removed_tasks, removed_tasks.c.id))
    ways = [
        query.where(removed_tasks.c.name == reference.strip()).order_by(removed_tasks.c.seq.desc()).limit(1),
        query.where(starts_with(removed_tasks.c.id, reference)).limit(5),
    ]
    if len(reference) == 36:
        ways.reverse()
    return _read(only(tx.execute(ways[0]).all() or tx.execute(ways[1]).all(), "removed task", reference))


def listing(
    tx: Transaction, scope: Scope, search: str | None, *, limit: int, cursor: str | None
) -> Page[RemovedTask]:
    query = _ALL.where(*scope.filters(removed_tasks, removed_tasks.c.id))
    if search:
        query = query.where(task_search.matching(tx, search, removed_tasks))
    return page(tx, query, removed_tasks.c.seq, _read, limit=limit, cursor=cursor, newest_first=True)


def from_config(tx: Transaction) -> list[RemovedTask]:
    """The latest first."""
    query = _ALL.where(removed_tasks.c.file.is_not(None)).order_by(removed_tasks.c.seq.desc())
    return [_read(row) for row in tx.execute(query)]


def follow_file(tx: Transaction, task_id: str, name: str, file: str) -> None:
    """For a finished one-shot that has been renamed or moved in the config file."""
    values = {"name": name, "folded_name": task_search.folded_name(name), "file": file}
    tx.execute(update(removed_tasks).where(removed_tasks.c.id == task_id).values(values))


def keep_from_now(tx: Transaction, name: str) -> None:
    """For a finished one-shot that has left the config file, and may still return to it."""
    named = (removed_tasks.c.name == name, removed_tasks.c.finished, removed_tasks.c.file.is_not(None))
    tx.execute(update(removed_tasks).where(*named).values(removed_at=tx.now))


def drop_grants(tx: Transaction, given_by: Callable[[str], bool]) -> None:
    """A task that returns to the config file would bring them back. `given_by` gets each `created_by`."""
    query = select(removed_tasks.c.id, removed_tasks.c.content)
    for row in tx.execute(query.where(removed_tasks.c.content.contains('"created_by"'))).all():
        content = json.loads(row.content)
        kept = [grant for grant in content["grants"] if not given_by(grant["created_by"])]
        if kept != content["grants"]:
            _write(tx, row.id, content | {"grants": kept})


def disallow(tx: Transaction, task_id: str) -> None:
    """It would come back without trust, grants or a webhook."""
    found = tx.execute(select(removed_tasks.c.content).where(removed_tasks.c.id == task_id)).scalar_one()
    ended = {"trusted": False, "webhook_secret": None, "webhook_events": None, "webhook_trust_input": False}
    _write(tx, task_id, {"task": json.loads(found)["task"] | ended, "grants": []})


def _write(tx: Transaction, task_id: str, content: dict[str, Any]) -> None:
    tx.execute(update(removed_tasks).where(removed_tasks.c.id == task_id).values(content=json.dumps(content)))


def _has(tx: Transaction, key: str, value: object) -> bool:
    return tx.execute(select(tasks.c.seq).where(tasks.c[key] == value)).first() is not None


def _by_key(table: Table, row: AnyRow) -> dict[str, Any]:
    return dict(zip(table.c.keys(), row, strict=True))


def _read(found: AnyRow) -> RemovedTask:
    content = json.loads(found.content)
    row = _values(tasks, content["task"] | {"name": found.name})
    task = StoredTask(*(row[column.key] for column in COLUMNS))
    held = [_values(grants, grant) for grant in content["grants"]]
    return RemovedTask(task, found.removed_at, found.finished, found.file, row, held)


def _values(table: Table, stored: dict[str, Any]) -> dict[str, Any]:
    """A column that was added since gets its default, as it did in the rows of the table."""
    values = {}
    for key, column in table.c.items():
        default = str(getattr(column.server_default, "arg", "null"))
        value = stored[key] if key in stored else json.loads(default.replace("'", '"'))
        values[key] = datetime.fromisoformat(value) if value and isinstance(column.type, Instant) else value
    return values
