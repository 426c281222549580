"""What a restore stops until a person has looked at it, since it may have been done after the backup."""

from datetime import datetime

from sqlalchemy import exists, insert, select, text, update

from tareas.records import Record
from tareas.schedules import MANUAL
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs as stored_runs
from tareas.store.runs.runs import COLUMNS, StoredRun
from tareas.store.schema import NO_TRIAL, approvals, deliveries, events, restores, runs, tasks
from tareas.store.schema.task_tables import PAUSED
from tareas.store.tasks.tasks import HIDDEN

# The audit action for a task that was edited, paused or deleted after the backup that brought it back.
ROLLED_BACK = "rolled back"
_UNFINISHED = runs.c.finished_at.is_(None)
_WAITING = (text(PAUSED), tasks.c.paused_at.in_(select(restores.c.at)))
_WAS_ROLLED_BACK = exists().where(events.c.task_id == tasks.c.id, events.c.action == ROLLED_BACK)
_HIDDEN_IDS = select(tasks.c.id).where(tasks.c.source == HIDDEN)


class PausedTask(Record):
    id: str
    name: str


def record(tx: Transaction) -> None:
    tx.execute(insert(restores).values(at=tx.now))


def times(tx: Transaction) -> set[datetime]:
    return set(tx.execute(select(restores.c.at)).scalars())


def awaiting_sync(tx: Transaction) -> datetime | None:
    """The time of the last restore, but only for the first sync of the config file after it."""
    marked = update(restores).where(~restores.c.synced).values(synced=True).returning(restores.c.at)
    return max(tx.execute(marked).scalars(), default=None)


def running(tx: Transaction) -> list[StoredRun]:
    return [StoredRun(*row) for row in tx.execute(select(*COLUMNS).where(runs.c.lease_until.is_not(None)))]


def queued_for_people(tx: Transaction) -> list[str]:
    """Trials, and the runs of hidden tasks."""
    query = select(runs.c.id).where(
        _UNFINISHED, runs.c.status == "queued", ~NO_TRIAL | runs.c.task_id.in_(_HIDDEN_IDS)
    )
    return list(tx.execute(query).scalars())


def pause_tasks(tx: Transaction) -> list[PausedTask]:
    """Pause the tasks that may have run since the backup was made.

    Those are tasks with an unfinished run or a due slot, and manual one-shots. Also those that were rolled
    back just now.
    """
    with_runs = exists().where(runs.c.task_id == tasks.c.id, _UNFINISHED)
    doubtful = with_runs | (tasks.c.next_run_at <= tx.now) | (tasks.c.oneshot & (tasks.c.rule == MANUAL))
    rolled_back = _WAS_ROLLED_BACK.where(events.c.at == tx.now)
    # Only a person may end this pause.
    marks = {"paused_at": tx.now, "paused_by_agent": False, "pause_guarded": True}
    # A reload's pause would end by itself, and then catch up.
    tx.execute(update(tasks).where(tasks.c.paused_by_reload).values(**marks, paused_by_reload=False))
    statement = update(tasks).where(tasks.c.source != HIDDEN, doubtful | rolled_back).values(marks)
    active = statement.where(tasks.c.status == "active")
    tx.execute(active.values(status="paused", paused_run_at=tasks.c.next_run_at, next_run_at=None))
    # Also mark a task that was paused already, if resuming it would release a run or undo a change.
    tx.execute(statement.where(with_runs | rolled_back))
    return waiting_tasks(tx)


def waiting_tasks(tx: Transaction) -> list[PausedTask]:
    """Those that a restore paused, and that nobody has resumed."""
    query = select(tasks.c.id, tasks.c.name).where(*_WAITING).order_by(tasks.c.seq)
    return [PausedTask(id=row.id, name=row.name) for row in tx.execute(query)]


def safe_to_resume(tx: Transaction) -> list[str]:
    """Of the waiting tasks, those that only go on from their next slot: they repeat, and had no run."""
    unfinished_then = _UNFINISHED | (runs.c.finished_at >= tasks.c.paused_at)
    had_run = exists().where(
        runs.c.task_id == tasks.c.id, runs.c.created_at <= tasks.c.paused_at, unfinished_then
    )
    query = select(tasks.c.id).where(*_WAITING, ~tasks.c.oneshot, tasks.c.reload_hold.is_(None), ~had_run)
    query = query.where(~_WAS_ROLLED_BACK.where(events.c.at == tasks.c.paused_at))
    return list(tx.execute(query.order_by(tasks.c.seq)).scalars())


def hold_queued(tx: Transaction, reason: str) -> int:
    queued = (_UNFINISHED, runs.c.status == "queued")
    return stored_runs.move_all(tx, queued, "queued", held="pause", reason=reason)


def ask_anew(tx: Transaction, note: str) -> int:
    """Gives each pending request its whole time again: its expiry would end a run and start followers."""
    query = select(approvals.c.id, approvals.c.created_at, approvals.c.expires_at, approvals.c.origin)
    rows = tx.execute(query.where(approvals.c.alarm_at.is_not(None))).all()
    for row in rows:
        expiry = max(row.expires_at, tx.now + (row.expires_at - row.created_at))
        origin = " ".join(filter(None, [note, (row.origin or "").removeprefix(note).strip()]))
        anew = {"created_at": tx.now, "expires_at": expiry, "alarm_at": expiry, "origin": origin}
        tx.execute(update(approvals).where(approvals.c.id == row.id).values(anew))
    return len(rows)


def void_buttons(tx: Transaction) -> None:
    """A message gets a new secret when it is next sent or edited."""
    tx.execute(update(deliveries).where(deliveries.c.secret.is_not(None)).values(secret=None))


def asking_task_ids(tx: Transaction) -> list[str]:
    query = select(approvals.c.task_id).where(approvals.c.alarm_at.is_not(None)).distinct()
    return list(tx.execute(query).scalars())
