"""A task's unfinished runs. There may be very many, so nothing here reads them one by one."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, bindparam, exists, func, select, update

from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import among
from tareas.store.runs import runs as stored_runs
from tareas.store.runs.runs import COLUMNS, TASK_OF_RUN, StoredRun
from tareas.store.schema import NO_TRIAL, approvals, runs, steps
from tareas.store.tasks.tasks import StoredTask
from tareas.task.stored_options import read_options

_UNFINISHED = select(*COLUMNS).where(runs.c.task_id == bindparam("task_id"), runs.c.finished_at.is_(None))
# Both databases walk the index in this order: runs under way or on their way, and the oldest held one.
_FIRST = _UNFINISHED.order_by(runs.c.held, runs.c.seq).limit(1)
_AHEAD = _FIRST.where(runs.c.held.is_(None))
_NEXT = _FIRST.where(runs.c.held == "overlap")
_OTHER = select(
    exists().where(
        runs.c.task_id == TASK_OF_RUN, runs.c.finished_at.is_(None), runs.c.id != bindparam("run_id")
    )
)
_NO_REPLY_OR_TRIAL = runs.c.message.is_(None) & NO_TRIAL
_NOT_BEGUN = (
    runs.c.status == "queued",
    ~exists().where(steps.c.run_id == runs.c.id),
    ~exists().where(approvals.c.run_id == runs.c.id),
)


def _of(task_id: str) -> tuple[ColumnElement[bool], ...]:
    return runs.c.task_id == task_id, runs.c.finished_at.is_(None)


def has_others(tx: Transaction, run_id: str) -> bool:
    """Whether the run's task has an unfinished run besides it."""
    return tx.run(_OTHER, {"run_id": run_id}) == [True]


def first(tx: Transaction, task_id: str) -> StoredRun | None:
    """Any unfinished run but a trial."""
    row = tx.execute(_FIRST.where(NO_TRIAL), {"task_id": task_id}).first()
    return StoredRun(*row) if row else None


def next_in_turn(tx: Transaction, task_id: str) -> StoredRun | None:
    """The oldest run that is held by `overlap`, or None while another run is still ahead of it."""
    row = tx.execute(_NEXT, {"task_id": task_id}).first()
    return StoredRun(*row) if row and not tx.execute(_AHEAD, {"task_id": task_id}).first() else None


def count(tx: Transaction, task_id: str, *, up_to: int, with_input: bool = False) -> int:
    some = select(runs.c.seq).where(*_of(task_id), *([runs.c.has_input] if with_input else [])).limit(up_to)
    found: int = tx.execute(select(func.count()).select_from(some.subquery())).scalar_one()
    return found


def trials(tx: Transaction, task_ids: Collection[str]) -> list[StoredRun]:
    """The unfinished ones, newest first."""
    which = (among(tx, runs.c.task_id, task_ids), runs.c.finished_at.is_(None), ~NO_TRIAL)
    return [StoredRun(*row) for row in tx.execute(select(*COLUMNS).where(*which).order_by(runs.c.seq.desc()))]


def several_wait_their_turn(tx: Transaction, task_id: str) -> bool:
    """Trials are not counted."""
    query = select(runs.c.seq).where(*_of(task_id), runs.c.held == "overlap", NO_TRIAL)
    return len(tx.execute(query.limit(2)).all()) > 1


def needing_care(tx: Transaction, task_id: str) -> list[StoredRun]:
    """The runs that cannot be cancelled in bulk: running ones, trials, and those that answer a message."""
    query = _UNFINISHED.where((runs.c.status == "running") | runs.c.message.is_not(None) | ~NO_TRIAL)
    return [StoredRun(*row) for row in tx.execute(query, {"task_id": task_id})]


def cancel_the_rest(tx: Transaction, task_id: str, reason: str) -> int:
    return stored_runs.move_all(tx, _of(task_id), "cancelled", reason=reason)


def stop_for_pause(tx: Transaction, task: StoredTask) -> tuple[int, int]:
    """Skip the queued runs of a paused task. Returns how many were scheduled, and how many were not.

    A run with an input, and a one-shot's run, are held instead, since no later run would make up for them.
    """
    which = (*_of(task.id), *_NOT_BEGUN, _NO_REPLY_OR_TRIAL, runs.c.created_at <= task.paused_at)
    kept = runs.c.has_input | (runs.c.cause.in_(("after", "webhook"))) | task.oneshot
    stored_runs.move_all(
        tx, (*which, kept), "queued", held="pause", reason="It waits until its task is resumed."
    )
    slots, others = (
        stored_runs.move_all(
            tx, (*which, ~kept, kind), "skipped", reason="The task was paused before it began."
        )
        for kind in (~runs.c.manual, runs.c.manual)
    )
    return slots, others


def go_on_after_pause(tx: Transaction, task: StoredTask) -> None:
    in_turn = task.options.overlap != "allow"
    values = {"held": "overlap", "reason": "It waits its turn."} if in_turn else {"reason": None}
    stored_runs.move_all(tx, (*_of(task.id), runs.c.held == "pause"), "queued", **values)


def move_to_queue(tx: Transaction, task_id: str, queue: str) -> None:
    """Move the runs that have not begun.

    The others stay, since their approvals were for the old queue's hosts.
    """
    which = (*_of(task_id), *_NOT_BEGUN, runs.c.queue != queue)
    stored_runs.move_all(tx, (*which, runs.c.held.is_(None)), "queued", reason=None)
    for text in tx.execute(select(runs.c.options_json).where(*which).distinct()).scalars().all():
        stored = read_options(text)
        moved = (
            text if stored.obstacle else stored.options.model_copy(update={"queue": queue}).stored_options()
        )
        same = runs.c.options_json == text
        tx.execute(update(runs).where(*which, same).values(queue=queue, options_json=moved))
