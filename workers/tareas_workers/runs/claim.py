"""Takes a queued run. Messages may repeat, but only one claim can win."""

from datetime import timedelta

from tareas.operations import endings
from tareas.operations.alert_policy import Cause
from tareas.operations.context import Context
from tareas.operations.timing import duration, too_late
from tareas.store import runs, steps, tasks
from tareas.store.database import Transaction
from tareas.store.runs import StoredRun
from tareas.task.stored_options import read_options
from tareas_workers.drain import Drain
from tareas_workers.runs.attempt import Attempt
from tareas_workers.terminal import clock

# A short wait for a free worker is neither late nor too late.
_LATE_AFTER = timedelta(seconds=60)
_CATCH_UP_SLACK = timedelta(seconds=5)
# A run that this worker does not understand goes back in the queue, where a newer one may find it.
_OFFER_AGAIN = timedelta(seconds=15)


def claim(ctx: Context, run_id: str, worker: str, drain: Drain) -> Attempt | None:
    asked_at = clock()
    with ctx.db.write() as tx:
        task, run = runs.lock(tx, run_id)
        if run is None or run.status != "queued" or run.held or (run.ready_at and run.ready_at > tx.now):
            return None
        if task is None:
            endings.finish(ctx, tx, None, run, endings.Ending("cancelled", "The task was deleted."))
            return None
        if (stored := read_options(run.options_json)).unknown:
            runs.move(tx, run, "queued", reason=f"The task {stored.obstacle}", ready_at=tx.now + _OFFER_AGAIN)
            return None
        lateness, window = _lateness(tx, run), run.options.catch_up
        if window and lateness > duration(window) + _CATCH_UP_SLACK:
            cause: Cause | None = "too late" if task.oneshot else None
            endings.finish(
                ctx, tx, task, run, endings.Ending("skipped", too_late(lateness, window), cause=cause)
            )
            return None
        resumed = run.attempt > 0
        run = runs.move(
            tx,
            run,
            "running",
            attempt=run.attempt + 1,
            worker=worker,
            reason=None,
            late=run.late or lateness > _LATE_AFTER,
            # Fixed now, so that a worker with another default cannot change the model halfway.
            model=run.model or run.options.model or ctx.settings.agent.model,
            started_at=run.started_at or tx.now,
            claimed_at=tx.now,
            renewed_at=tx.now,
            lease_until=tx.now + timedelta(seconds=ctx.settings.worker.lease_secs),
        )
        if resumed:
            journal, replies = steps.of_run(tx, run.id), steps.replies(tx, run.id)
        else:
            journal, replies = [], {}
            tasks.change(tx, task.id, last_run_at=tx.now)
        attempt = Attempt(ctx, task, run, journal, replies, asked_at, drain)
        attempt.note_spending(tx)
    return attempt


def _lateness(tx: Transaction, run: StoredRun) -> timedelta:
    return timedelta(0) if run.manual or run.started_at else tx.now - run.due_at
