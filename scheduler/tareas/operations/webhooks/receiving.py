"""Turns a delivery into one run. A sender may read every error here, so none names the task or its work."""

import math
from datetime import datetime, timedelta

from pydantic import Field

from tareas.errors import ConflictError, NotFoundError
from tareas.operations.context import Actor, Context
from tareas.operations.runs.starting import MOST_INPUTS, Origin, checked_input, start_extra
from tareas.operations.webhooks import events
from tareas.operations.webhooks.incoming import Incoming
from tareas.records import Record, RunStatus
from tareas.store.engine.database import Transaction
from tareas.store.runs import backlog
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks, webhooks
from tareas.store.tasks.tasks import StoredTask
from tareas.store.tasks.webhooks import StoredWebhook
from tareas.text import quoted
from tareas.text.masking import Mask

BURST = 600
PER_SECOND = 5
_GAP = timedelta(seconds=1) / PER_SECOND
_BACKLOG_RETRY_SECS = 60
_SENDER = Actor("webhook", "webhook", role="anonymous")


class Receipt(Record):
    id: str | None = Field(description="The run's. null for a ping or an ignored event, which start none.")
    status: RunStatus | None = Field(description="null also when the run is no longer in the history.")
    ignored: str | None = Field(
        None, exclude_if=lambda why: why is None, description="Only for an event that is not listed."
    )


class BusyError(ConflictError):
    def __init__(self, cause: str, retry_after: int) -> None:
        super().__init__(f"{cause} Send it again in {retry_after} s.")
        self.retry_after = retry_after


def receive(ctx: Context, task_id: str, incoming: Incoming) -> Receipt:
    # Check the secret in a read first, so that a stranger takes no lock and uses none of the rate limit.
    with ctx.db.read() as tx:
        seen, now = webhooks.of_task(tx, task_id), tx.now
    if seen is None:
        raise _no_webhook()
    incoming.prove(seen.secret, now)
    if incoming.is_ping:
        return Receipt(id=None, status=None)
    # Some senders repeat the secret in what they send.
    mask = Mask([seen.secret])
    event = incoming.event()
    if seen.events and not events.is_among(event, seen.events):
        cause = f"{quoted(mask(event))} is not one of them" if event else "this delivery names none"
        return Receipt(id=None, status=None, ignored=f"The webhook takes only some events, and {cause}.")
    delivery_id, text = incoming.delivery_id(), checked_input(mask(incoming.text()))
    keys = [key for key in (delivery_id, incoming.fingerprint()) if key]
    with ctx.db.write(for_task=task_id) as tx:
        task, webhook = tasks.lock(tx, task_id), webhooks.of_task(tx, task_id)
        if task is None or webhook is None:
            raise _no_webhook()
        if webhook.secret != seen.secret:
            incoming.prove(webhook.secret, tx.now)
        for key in keys:
            if earlier := webhooks.earlier_run(tx, task_id, key):
                return Receipt(id=earlier[0], status=earlier[1])
        origin = Origin(
            "webhook",
            f"delivery {mask(delivery_id)}" if delivery_id else None,
            input=text or None,
            # The id and the event's name are outside text too, since the model is shown them.
            from_webhook=bool(text or delivery_id or event) and not webhook.trust_input,
            event=event and mask(event),
        )
        run = _start(ctx.acting_as(_SENDER), tx, task, webhook, origin)
        for key in keys:
            webhooks.remember(tx, task_id, key, run.id)
        return Receipt(id=run.id, status=run.status)


def why_closed(task: StoredTask, now: datetime) -> str | None:
    if task.obstacle:
        return "The task cannot be run."
    if task.status == "paused":
        return "The task is paused."
    return task.outside_calendar(now)


def _start(
    ctx: Context, tx: Transaction, task: StoredTask, webhook: StoredWebhook, origin: Origin
) -> StoredRun:
    if why := why_closed(task, tx.now):
        raise ConflictError(f"{why} Nothing was started.")
    rested_at = _after_one_more(webhook.rested_at, tx.now)
    # Runs without an input count too, or empty deliveries could pile up without end.
    if backlog.count(tx, task.id, up_to=MOST_INPUTS) >= MOST_INPUTS:
        raise BusyError(f"The task has {MOST_INPUTS:,} runs waiting.", _BACKLOG_RETRY_SECS)
    try:
        run = start_extra(ctx, tx, task, origin)
    except ConflictError:
        raise ConflictError("The task takes no further run. Nothing was started.") from None
    webhooks.set_rested_at(tx, task.id, rested_at)
    return run


def _after_one_more(rested_at: datetime | None, now: datetime) -> datetime:
    """Count one delivery against the rate limit, or raise BusyError.

    `rested_at` is when the full burst is available again. Each delivery moves it one gap later.
    """
    whole = BURST * _GAP
    # Only a clock that was set back leaves it that far ahead.
    if rested_at is None or not now < rested_at < now + 2 * whole:
        rested_at = now
    if (wait := rested_at + _GAP - whole - now) > timedelta(0):
        cause = f"Too many deliveries: the limit is {BURST} at once, then {PER_SECOND} a second."
        raise BusyError(cause, math.ceil(wait.total_seconds()))
    return rested_at + _GAP


def _no_webhook() -> NotFoundError:
    return NotFoundError("There is no webhook at this address.")
