"""A task's webhook, and rows of `webhook_receipts`.

The secret is in the task's row, so it ends with the task. It is no part of `StoredTask`, so nothing that
shows or copies a task can reach it.
"""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import bindparam, insert, select, update

from tareas.records import RunStatus
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import among
from tareas.store.schema import runs, tasks, webhook_receipts
from tareas.store.schema.columns import UNSTORABLE
from tareas.store.tasks import tasks as stored_tasks
from tareas.text import webhook_secrets

# GitHub redelivers for three days, and the retries of Standard Webhooks take a little longer.
RECEIPT_AGE = timedelta(days=7)

_OF_TASK = select(
    tasks.c.webhook_secret, tasks.c.webhook_rested_at, tasks.c.webhook_trust_input, tasks.c.webhook_events
).where(tasks.c.id == bindparam("task_id"), tasks.c.webhook_secret.is_not(None))
_OF_SENDERS = select(tasks.c.webhook_secret).where(
    tasks.c.webhook_secret.is_not(None), ~tasks.c.webhook_secret.startswith(webhook_secrets.START)
)
_EARLIER = (
    select(webhook_receipts.c.run_id, runs.c.status)
    .outerjoin(runs, runs.c.id == webhook_receipts.c.run_id)
    .where(webhook_receipts.c.task_id == bindparam("task_id"), webhook_receipts.c.key == bindparam("key"))
)
_INSERT = insert(webhook_receipts)


@dataclass(frozen=True)
class StoredWebhook:
    secret: str = field(repr=False)
    # For the rate limit: when the full burst of deliveries is available again.
    rested_at: datetime | None
    trust_input: bool
    # Empty if every event starts a run.
    events: tuple[str, ...]


def of_task(tx: Transaction, task_id: str) -> StoredWebhook | None:
    row = None if UNSTORABLE.search(task_id) else tx.execute(_OF_TASK, {"task_id": task_id}).first()
    if row is None:
        return None
    secret, rested_at, trust_input, events = row
    return StoredWebhook(secret, rested_at, trust_input, tuple(events.split(",")) if events else ())


def secrets_of_senders(tx: Transaction) -> list[str]:
    """A mask knows those that Tareas made by their form."""
    return list(tx.execute(_OF_SENDERS).scalars())


def set_secret(tx: Transaction, task_id: str, secret: str) -> None:
    """A new secret has a whole allowance, since whoever used up the old one may be why it was replaced."""
    stored_tasks.change(tx, task_id, webhook_secret=secret, webhook_rested_at=None)


def remove(tx: Transaction, task_id: str) -> None:
    stored_tasks.change(tx, task_id, webhook_secret=None, webhook_events=None)


def set_events(tx: Transaction, task_id: str, events: tuple[str, ...]) -> None:
    stored_tasks.change(tx, task_id, webhook_events=",".join(events) or None)


def set_trust_input(tx: Transaction, task_id: str, trusted: bool) -> None:
    stored_tasks.change(tx, task_id, webhook_trust_input=trusted)


def mark_deliveries(tx: Transaction, task_id: str) -> list[str]:
    """Sets `from_webhook` on them, and on what followed, repeated or answered one. Returns the unfinished."""
    unfinished: list[str] = []
    reached = (runs.c.task_id == task_id) & (runs.c.cause == "webhook")
    # An empty delivery without an id or an event brought no text.
    reached &= runs.c.has_input | runs.c.started_by.is_not(None) | runs.c.event.is_not(None)
    mark = update(runs).where(~runs.c.from_webhook).values(from_webhook=True)
    while marked := tx.execute(mark.where(reached).returning(runs.c.id, runs.c.finished_at)).all():
        unfinished += [run.id for run in marked if run.finished_at is None]
        ids = [run.id for run in marked]
        reached = among(tx, runs.c.cause_run_id, ids) | among(tx, runs.c.reply_to, ids)
    return unfinished


def set_rested_at(tx: Transaction, task_id: str, at: datetime) -> None:
    stored_tasks.change(tx, task_id, webhook_rested_at=at)


def earlier_run(tx: Transaction, task_id: str, delivery_id: str) -> tuple[str, RunStatus | None] | None:
    """The id of the run that this delivery made, and its status unless it has been pruned."""
    row = tx.execute(_EARLIER, _key(task_id, delivery_id)).first()
    return (row.run_id, row.status) if row else None


def remember(tx: Transaction, task_id: str, delivery_id: str, run_id: str) -> None:
    tx.execute(_INSERT, _key(task_id, delivery_id) | {"run_id": run_id, "created_at": tx.now})


def _key(task_id: str, delivery_id: str) -> dict[str, str]:
    return {"task_id": task_id, "key": hashlib.sha256(delivery_id.encode()).hexdigest()}
