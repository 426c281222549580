"""The statements that find due tasks and insert runs, many at a time."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import bindparam, select

from tareas.records import RunStatus
from tareas.store.engine.database import Transaction
from tareas.store.runs.runs import Held
from tareas.store.schema import tasks
from tareas.store.schema.columns import instant_text


class DueTask(NamedTuple):
    seq: int
    id: str
    name: str
    rule: str
    timezone: str
    oneshot: bool
    options_json: str
    next_run_at: datetime | None
    trusted: bool
    prompt: str


class Ahead(NamedTuple):
    """The run that a new one would wait behind, and what else its task has unfinished."""

    id: str
    status: RunStatus
    one_is_held: bool
    only_replies_or_trials: bool
    # It waits for a person after a precheck, and no other run is under way.
    open_to_recheck: bool
    is_trial: bool


class NewRun(NamedTuple):
    """A run to insert, and its task's next run time. A manual run leaves that time as it is."""

    task_seq: int
    run_id: str
    status: RunStatus
    reason: str | None
    manual: bool
    late: bool
    queue: str
    held: Held | None
    due_at: datetime
    missed_from: datetime | None
    ready_at: datetime | None
    published_at: datetime | None
    finished_at: datetime | None
    next_run_at: datetime | None


_DUE = (
    select(*(tasks.c[name] for name in DueTask._fields))
    .where(
        tasks.c.next_run_at <= bindparam("now"), tasks.c.seq.not_in(bindparam("set_aside", expanding=True))
    )
    .order_by(tasks.c.next_run_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True)
)

# The database copies each definition itself, so that prompts never travel through beat.
_INSERT = """
    INSERT INTO runs (id, status, reason, manual, late, queue, held, due_at, missed_from, ready_at,
        published_at, finished_at, created_at, task_id, task_name, owner, parent_id, trusted, timezone,
        options, prompt)
    SELECT {values}, t.id, t.name, t.owner, t.parent_id, t.trusted, t.timezone, t.options, t.prompt
    FROM {source}
    ON CONFLICT DO NOTHING
"""
# One statement for all rows: SQLite sets up its checks, and saves the pages it changes, for each statement.
_SQLITE_ROWS = "json_each(:rows) AS j"
_SQLITE_FIELDS = {name: f"json_extract(j.value, '$[{at}]')" for at, name in enumerate(NewRun._fields)}
_SQLITE_INSERT = _INSERT.format(
    values=", ".join([*list(_SQLITE_FIELDS.values())[1:-1], ":now"]),
    source=f"{_SQLITE_ROWS} CROSS JOIN scheduled_tasks t WHERE t.seq = {_SQLITE_FIELDS['task_seq']}",
)
_SQLITE_ADVANCE = (
    "UPDATE scheduled_tasks SET next_run_at = {next_run_at} "
    "FROM {rows} WHERE seq = {task_seq} AND NOT {manual}"
).format(rows=_SQLITE_ROWS, **_SQLITE_FIELDS)
_POSTGRES_FIRE = """
    WITH f AS (
        SELECT (j->>0)::bigint AS seq, j->>1 AS id, j->>2 AS status, j->>3 AS reason,
            (j->>4)::boolean AS manual, (j->>5)::boolean AS late, j->>6 AS queue, j->>7 AS held,
            (j->>8)::timestamptz AS due_at, (j->>9)::timestamptz AS missed_from,
            (j->>10)::timestamptz AS ready_at, (j->>11)::timestamptz AS published_at,
            (j->>12)::timestamptz AS finished_at, (j->>13)::timestamptz AS next_run_at
        FROM jsonb_array_elements(%(rows)s::jsonb) AS j
    ), t AS (
        UPDATE scheduled_tasks s
        SET next_run_at = CASE WHEN f.manual THEN s.next_run_at ELSE f.next_run_at END
        FROM f WHERE s.seq = f.seq
        RETURNING f.id AS run_id, f.status, f.reason, f.manual, f.late, f.queue, f.held, f.due_at,
            f.missed_from, f.ready_at, f.published_at, f.finished_at,
            s.id, s.name, s.owner, s.parent_id, s.trusted, s.timezone, s.options, s.prompt
    )
""" + _INSERT.format(
    values="t.run_id, t.status, t.reason, t.manual, t.late, t.queue, t.held, t.due_at, t.missed_from, "
    "t.ready_at, t.published_at, t.finished_at, %(now)s",
    source="t",
)
# Each part is one probe of an index, however many runs a task has waiting.
_OF_TASK = "FROM runs r WHERE r.task_id = t.value AND r.finished_at IS NULL"
_NO_REPLY_OR_TRIAL = "r.message IS NULL AND r.cause != 'trial'"
_AHEAD = f"""
    SELECT t.value, a.id, a.status,
        EXISTS (SELECT 1 {_OF_TASK} AND r.held = 'overlap' AND {_NO_REPLY_OR_TRIAL}),
        NOT EXISTS (SELECT 1 {_OF_TASK} AND r.held IS NULL AND {_NO_REPLY_OR_TRIAL}),
        CASE WHEN a.status = 'waiting' AND a.cause != 'trial' THEN
            EXISTS (SELECT 1 FROM steps s WHERE s.run_id = a.id AND s.kind = 'precheck')
            AND NOT EXISTS (SELECT 1 {_OF_TASK} AND r.held IS NULL AND r.status != 'waiting')
        END,
        a.cause = 'trial'
    FROM {{ids}}
    JOIN runs a ON a.seq = (SELECT r.seq {_OF_TASK} AND r.held IS NULL ORDER BY r.held, r.seq LIMIT 1)
"""


def lock_due(tx: Transaction, now: datetime, limit: int, set_aside: Collection[int]) -> list[DueTask]:
    values = {"now": now, "limit": limit, "set_aside": list(set_aside)}
    return [DueTask(*row) for row in tx.execute(_DUE, values).all()]


def ahead(tx: Transaction, task_ids: Sequence[str]) -> dict[str, Ahead]:
    # A statement of its own, after the locks are held, so that it sees a run that has just finished.
    ids = "json_array_elements_text(%s::json) AS t(value)" if tx.postgres else "json_each(?) AS t"
    rows = tx.connection.exec_driver_sql(_AHEAD.format(ids=ids), (json.dumps(task_ids),)) if task_ids else ()
    return {
        task_id: Ahead(run_id, status, held, no_other and not held, bool(recheck), bool(trial))
        for task_id, run_id, status, held, no_other, recheck, trial in rows
    }


@lru_cache(maxsize=4096)
def _text(instant: datetime | None) -> str | None:
    return instant_text(instant) if instant else None


def fire(tx: Transaction, new_runs: Sequence[NewRun]) -> None:
    if not new_runs:
        return
    rows = json.dumps([(*run[:8], *map(_text, run[8:])) for run in new_runs])
    if tx.postgres:
        tx.connection.exec_driver_sql(_POSTGRES_FIRE, {"rows": rows, "now": tx.now})
    else:
        tx.connection.exec_driver_sql(_SQLITE_INSERT, {"rows": rows, "now": _text(tx.now)})
        tx.connection.exec_driver_sql(_SQLITE_ADVANCE, {"rows": rows})
    if any(run.ready_at for run in new_runs):
        tx.wake_beat()
