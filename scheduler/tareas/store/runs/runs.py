"""Rows of `runs`, and the one function that moves a run between states."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, bindparam, select, tuple_, update

from tareas.errors import TareasError
from tareas.records import UNFINISHED, Cause, Run, RunStatus
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import Scope, among, columns_for, only, starts_with
from tareas.store.schema import runs, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.definition import Options
from tareas.task.stored_options import read_options
from tareas.text.words import to_index

SOURCES: dict[RunStatus, tuple[RunStatus, ...]] = {
    "queued": ("queued", "running", "waiting"),
    "running": ("queued", "running"),
    "waiting": ("running",),
    "succeeded": ("running",),
    "failed": ("queued", "running", "waiting"),
    "skipped": ("queued", "running"),
    "cancelled": ("queued", "running", "waiting"),
}
# Why a queued run is not to be published: another run of its task is ahead, or the task is paused.
Held = Literal["overlap", "pause"]
# Every move clears these columns, unless it sets them.
_PASSING = dict.fromkeys(
    (
        "ready_at",
        "published_at",
        "held",
        "wait_queue",
        "waiting_since",
        "calling",
        "reserved_tokens",
        "reserved_cost",
    )
)


class RunTakenError(TareasError):
    """The run was cancelled or handed to another worker after the caller read it."""


class StoredRun(NamedTuple):
    id: str
    task_id: str
    task_name: str
    owner: str | None
    status: RunStatus
    reason: str | None
    output: str | None
    manual: bool
    late: bool
    quiet: bool
    trusted: bool
    queue: str
    prompt: str
    timezone: str
    options_json: str
    due_at: datetime
    missed_from: datetime | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    ready_at: datetime | None
    published_at: datetime | None
    held: Held | None
    wait_queue: str | None
    waiting_since: datetime | None
    calling: str | None
    reserved_tokens: int | None
    reserved_cost: float | None
    attempt: int
    crashes: int
    retries: int
    worker: str | None
    host: str | None
    claimed_at: datetime | None
    renewed_at: datetime | None
    lease_until: datetime | None
    worked_secs: float
    tokens: int
    cost: float | None
    model: str | None
    reply_to: str | None
    message: str | None
    sender: str | None
    sender_role: str | None
    chat: str | None
    scheduling: bool
    cause: Cause
    started_by: str | None
    cause_run_id: str | None
    has_input: bool
    vouched: bool
    lost_trust: bool
    from_webhook: bool
    recheck: bool
    event: str | None

    @property
    def options(self) -> Options:
        return read_options(self.options_json).options

    @property
    def trial(self) -> bool:
        return self.cause == "trial"

    def public(self) -> Run:
        return Run.model_construct(
            **{name: getattr(self, name) for name in Run.model_fields if name != "files"}
        )


COLUMNS = columns_for(StoredRun, runs)
_BY_ID = select(*COLUMNS).where(runs.c.id == bindparam("run_id"))
_LOCK = _BY_ID.with_for_update()
TASK_OF_RUN = select(runs.c.task_id).where(runs.c.id == bindparam("run_id")).correlate(None).scalar_subquery()
_LOCK_TASK = select(*columns_for(StoredTask, tasks)).where(tasks.c.id == TASK_OF_RUN).with_for_update()
# A stalled worker can wake after its run was handed to another.
_AS_SEEN = (runs.c.status == bindparam("seen_status"), runs.c.attempt == bindparam("seen_attempt"))
_MOVE = update(runs).where(runs.c.id == bindparam("run_id"), *_AS_SEEN).returning(*COLUMNS)


def move(tx: Transaction, run: StoredRun, to: RunStatus, **values: Any) -> StoredRun:
    """Move a run, if its state and attempt are still those that the caller saw. Lock its task first."""
    if run.status not in SOURCES[to]:
        raise RunTakenError(f"Run {run.id} is {run.status}, so it cannot become {to}.")
    implied = _implied(tx, to, values)
    if run.status == "running" and to != "running":
        implied |= {"lease_until": None, "worked_secs": run.worked_secs + seconds_worked(run, tx.now)}
    if to in ("succeeded", "failed") and not values.get("quiet"):
        implied["words"] = to_index(run.message, values.get("reason"), values.get("output"))
    seen = {"run_id": run.id, "seen_status": run.status, "seen_attempt": run.attempt}
    if row := tx.run(_MOVE, implied | values | seen):
        return StoredRun(*row)
    raise RunTakenError(f"Run {run.id} was cancelled or handed to another worker.")


def move_all(tx: Transaction, which: Sequence[ColumnElement[bool]], to: RunStatus, **values: Any) -> int:
    """`move` in one statement, for runs that no worker has. Returns how many there were."""
    sources = [status for status in SOURCES[to] if status != "running"]
    statement = update(runs).where(runs.c.status.in_(sources), *which)
    return tx.execute(statement.values(_implied(tx, to, values) | values)).rowcount


def _implied(tx: Transaction, to: RunStatus, values: dict[str, Any]) -> dict[str, Any]:
    implied: dict[str, Any] = _PASSING | {"status": to}
    if to not in UNFINISHED:
        implied["finished_at"] = tx.now
    if to == "queued" and not values.get("held"):
        implied["ready_at"] = tx.now
        tx.wake_beat()
    return implied


def seconds_worked(run: StoredRun, until: datetime) -> float:
    return max(0.0, (until - run.claimed_at).total_seconds()) if run.claimed_at else 0.0


def get(tx: Transaction, run_id: str) -> StoredRun | None:
    row = tx.execute(_BY_ID, {"run_id": run_id}).first()
    return StoredRun(*row) if row else None


def by_id(tx: Transaction, ids: Collection[str]) -> dict[str, StoredRun]:
    return {row.id: StoredRun(*row) for row in tx.execute(select(*COLUMNS).where(among(tx, runs.c.id, ids)))}


def unfinished_among(tx: Transaction, ids: Collection[str]) -> set[str]:
    query = select(runs.c.id).where(among(tx, runs.c.id, ids), runs.c.finished_at.is_(None))
    return set(tx.execute(query).scalars())


def lock(tx: Transaction, run_id: str) -> tuple[StoredTask | None, StoredRun | None]:
    """Lock a run's task, and then the run. A finished run can outlive its task."""
    task, row = lock_task(tx, run_id), tx.run(_LOCK, {"run_id": run_id})
    return task, StoredRun(*row) if row else None


def lock_task(tx: Transaction, run_id: str) -> StoredTask | None:
    row = tx.run(_LOCK_TASK, {"run_id": run_id})
    return StoredTask(*row) if row else None


def find(tx: Transaction, reference: str, scope: Scope) -> StoredRun:
    query = select(*COLUMNS).where(starts_with(runs.c.id, reference), *scope.filters(runs, runs.c.task_id))
    return StoredRun(*only(tx.execute(query.limit(5)).all(), "run", reference))


def add_spend(tx: Transaction, run_id: str, tokens: int, cost: float | None) -> None:
    total = None if cost is None else runs.c.cost + cost
    tx.execute(update(runs).where(runs.c.id == run_id).values(tokens=runs.c.tokens + tokens, cost=total))


def describe(tx: Transaction, run_id: str, **values: Any) -> StoredRun:
    """Adds what a run does not copy from its task, in the transaction that made it."""
    return StoredRun(
        *tx.execute(update(runs).where(runs.c.id == run_id).values(values).returning(*COLUMNS)).one()
    )


def mark_rechecks(tx: Transaction, ids: Collection[str]) -> None:
    if ids:
        tx.execute(update(runs).where(among(tx, runs.c.id, ids)).values(recheck=True, cause="schedule"))


def distrust(tx: Transaction, task_id: str) -> None:
    tx.execute(
        update(runs).where(runs.c.task_id == task_id, runs.c.finished_at.is_(None)).values(trusted=False)
    )


def lapsed_ids(tx: Transaction, limit: int) -> list[str]:
    return list(tx.execute(select(runs.c.id).where(runs.c.lease_until <= tx.now).limit(limit)).scalars())


def of_worker(tx: Transaction, worker: str) -> list[tuple[str, str | None, str]]:
    """The queue, model and task of each run that it has."""
    query = select(runs.c.queue, runs.c.model, runs.c.task_id).where(runs.c.lease_until > tx.now)
    return [(row[0], row[1], row[2]) for row in tx.execute(query.where(runs.c.worker == worker))]


Attempt = tuple[str, int]


def still_held(tx: Transaction, attempts: Sequence[Attempt]) -> set[Attempt]:
    """Those of a worker's attempts whose runs are still its own."""
    query = select(runs.c.id, runs.c.attempt).where(runs.c.id.in_([run_id for run_id, _ in attempts]))
    return {(row.id, row.attempt) for row in tx.execute(query.where(runs.c.status == "running"))} & {
        *attempts
    }


def renew(tx: Transaction, attempts: Sequence[Attempt], lease: timedelta) -> set[Attempt]:
    # Skipping locked rows keeps one stuck run from costing a worker all of its leases.
    ours = (
        select(runs.c.seq)
        .where(runs.c.lease_until.is_not(None), tuple_(runs.c.id, runs.c.attempt).in_(attempts))
        .with_for_update(skip_locked=True)
    )
    statement = update(runs).where(runs.c.seq.in_(ours)).values(lease_until=tx.now + lease, renewed_at=tx.now)
    return {(row.id, row.attempt) for row in tx.execute(statement.returning(runs.c.id, runs.c.attempt))}
