"""Takes a queued run. Messages may repeat, but only one claim can win."""

import threading
from datetime import timedelta

from tareas.config.home import host_id
from tareas.operations.context import Context
from tareas.operations.definitions.timing import duration, too_late
from tareas.operations.logins import login
from tareas.operations.notices.alert_policy import Cause
from tareas.operations.runs import endings, webhook_text
from tareas.operations.runs.endings import Ending
from tareas.store.engine.database import Transaction
from tareas.store.runs import runs, steps
from tareas.store.runs.outbox import model_wait_queue
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks, webhooks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.stored_options import read_options
from tareas_workers import hosts
from tareas_workers.drain import Drain
from tareas_workers.engines.builtin.next_reply import fallbacks_of
from tareas_workers.runs import call_limits, wait_queues
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.call_limits import CallCheck
from tareas_workers.runs.call_turns import likely_call
from tareas_workers.runs.slots import Share, Slots
from tareas_workers.terminal import clock

# A short wait for a free worker is neither late nor too late.
_LATE_AFTER = timedelta(seconds=60)
_CATCH_UP_SLACK = timedelta(seconds=5)
# A run that this worker does not understand goes back in the queue, where a newer one may find it.
_OFFER_AGAIN = timedelta(seconds=15)


def claim(ctx: Context, run_id: str, slots: Slots, drain: Drain) -> Attempt | None:
    """Take a queued run, or return None.

    If `slots.is_held` is then false, the caller must wait for a slot.
    """
    asked_at, settings, thread = clock(), ctx.settings, threading.get_ident()
    here = host_id(settings)
    with ctx.db.write() as tx:
        task, run = runs.lock(tx, run_id)
        if run is None or run.status != "queued" or run.held or (run.ready_at and run.ready_at > tx.now):
            return None
        if task is None:
            endings.finish(ctx, tx, None, run, Ending("cancelled", "The task was deleted."))
            return None
        if (stored := read_options(run.options_json)).unknown:
            runs.move(tx, run, "queued", reason=f"The task {stored.obstacle}", ready_at=tx.now + _OFFER_AGAIN)
            return None
        # Before lateness is judged. If every run were skipped as late, a lost host would never be given up.
        host = hosts.with_files_of(settings, tx, task, run)
        if host and host != here and hosts.send_back(ctx, tx, task, run, host):
            return None
        if ending := _too_late(tx, task, run) or hosts.lost_folder(settings, tx, run):
            endings.finish(ctx, tx, task, run, ending)
            return None
        # Fixed by the first claim, so that a worker with another default cannot change the model halfway.
        model = run.model or run.options.model or settings.agent.model
        share = Share.of(run.queue, model, task.id)._replace(host=here if host == here else "")
        if isinstance(passed := slots.take(tx, run.id, share, thread), Share):
            wait_queues.join(tx, run, passed.wait_queue, passed.reason)
            return None
        call_check = None
        if (run.attempt or not run.options.precheck) and (called := likely_call(model)):
            call_check = call_limits.check_call(tx, settings, run, called, None)
            if call_check.obstacle == "down" and not run.attempt and not fallbacks_of(settings, run.options):
                reason = wait_queues.until_it_answers(wait_queues.outage(call_check.load.known))
                wait_queues.join(tx, run, model_wait_queue([called]), reason)
                return None
        resumed = run.attempt > 0
        run = _begin(ctx, tx, run, slots.worker, here, model, call_check)
        if resumed:
            journal, replies = steps.of_run(tx, run.id), steps.replies(tx, run.id)
        else:
            journal, replies = [], {}
            if not run.trial:
                tasks.change(tx, task.id, last_run_at=tx.now)
        images = steps.images(tx, run.id) if resumed else {}
        attempt = Attempt(ctx, task, run, journal, replies, images, asked_at, drain, call_check)
        attempt.secrets = _stored_secrets(ctx, tx)
        return attempt


def _stored_secrets(ctx: Context, tx: Transaction) -> list[str]:
    """Those of webhooks and MCP servers, to mask: a command outside the sandbox can read the database."""
    remote = [name for name, table in ctx.settings.mcp.items() if table.url]
    return webhooks.secrets_of_senders(tx) + (login.secrets_of(tx, remote) if remote else [])


def give_up(ctx: Context, run_id: str, fault: Exception) -> None:
    """For a run that cannot be claimed, and would otherwise be offered for ever."""
    with ctx.db.write() as tx:
        task, run = runs.lock(tx, run_id)
        if run and run.status == "queued":
            reason = f"Its stored row is damaged, or Tareas has a fault: {type(fault).__name__}: {fault}"
            endings.finish(ctx, tx, task, run, Ending("failed", reason[:500]))


def _begin(
    ctx: Context,
    tx: Transaction,
    run: StoredRun,
    worker: str,
    host: str,
    model: str | None,
    call_check: CallCheck | None,
) -> StoredRun:
    # Judged again, since only a worker knows its default model, and a person can stop vouching for a sender.
    loses_trust = run.trusted and run.from_webhook and not webhook_text.keeps_trust(run.options, model)
    return runs.move(
        tx,
        run,
        "running",
        attempt=run.attempt + 1,
        worker=worker,
        host=host,
        reason=None,
        late=run.late or _lateness(tx, run) > _LATE_AFTER,
        model=model,
        # An unreadable time is no reason to lose the run.
        due_at=run.due_at or tx.now,
        started_at=run.started_at or tx.now,
        claimed_at=tx.now,
        renewed_at=tx.now,
        lease_until=tx.now + timedelta(seconds=ctx.settings.worker.lease_secs),
        worked_secs=run.worked_secs + wait_queues.secs_waited_for_model(tx, run),
        **({"trusted": False, "lost_trust": True} if loses_trust else {}),
        **(call_check.reservation if call_check else {}),
    )


def _too_late(tx: Transaction, task: StoredTask, run: StoredRun) -> Ending | None:
    options, waited = run.options, wait_queues.secs_waited_for_model(tx, run)
    if waited and run.worked_secs + waited >= duration(options.timeout).total_seconds():
        return Ending("failed", wait_queues.gave_up(run))
    lateness = _lateness(tx, run)
    if options.catch_up and lateness > duration(options.catch_up) + _CATCH_UP_SLACK:
        cause: Cause | None = "too late" if task.oneshot else None
        return Ending("skipped", too_late(lateness, options.catch_up), cause=cause)
    return None


def _lateness(tx: Transaction, run: StoredRun) -> timedelta:
    return timedelta(0) if run.manual or run.started_at else tx.now - (run.due_at or tx.now)
