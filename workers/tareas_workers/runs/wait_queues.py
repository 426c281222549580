"""Puts a run in a wait queue, where it holds no slot and costs nothing until it is called."""

from datetime import timedelta

from tareas.operations.definitions.timing import duration
from tareas.store.engine.database import Transaction
from tareas.store.ledger.models import KnownModel
from tareas.store.runs import runs
from tareas.store.runs.outbox import FOR_MODEL
from tareas.store.runs.runs import StoredRun

# Should no worker call it, it is published in the ordinary way after this.
_LONGEST_WAIT_FOR_A_SLOT = timedelta(minutes=10)
_WAITS = " The run waits until the model answers again."


def join(tx: Transaction, run: StoredRun, wait_queue: str, reason: str) -> None:
    worked = run.worked_secs + (runs.seconds_worked(run, tx.now) if run.status == "running" else 0)
    left = duration(run.options.timeout) - timedelta(seconds=worked + secs_waited_for_model(tx, run))
    for_model = wait_queue.startswith(FOR_MODEL)
    since = (
        run.waiting_since if run.wait_queue and run.wait_queue.startswith(FOR_MODEL) == for_model else None
    )
    runs.move(
        tx,
        run,
        "queued",
        reason=reason,
        wait_queue=wait_queue,
        waiting_since=since or (tx.now if for_model else run.published_at or tx.now),
        ready_at=tx.now + (left if for_model else _LONGEST_WAIT_FOR_A_SLOT),
    )


def secs_waited_for_model(tx: Transaction, run: StoredRun) -> float:
    """This wait counts against the timeout, which is what ends it in a long outage."""
    if run.wait_queue and run.wait_queue.startswith(FOR_MODEL) and run.waiting_since:
        return max(0.0, (tx.now - run.waiting_since).total_seconds())
    return 0.0


def outage(known: KnownModel) -> str:
    return f"{(known.error or 'The model is down').rstrip('.')}."


def until_it_answers(causes: str) -> str:
    return causes + _WAITS


def gave_up(run: StoredRun) -> str:
    causes = (run.reason or "").removesuffix(_WAITS)
    return f"{causes} It did not answer again within the timeout of {run.options.timeout}."
