"""Rows of `deliveries`: one message on its way to one channel."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, insert, select, update

from tareas.records import Delivery, Level
from tareas.store.database import Transaction
from tareas.store.lookup import columns_for, record
from tareas.store.schema import approvals, deliveries


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    level: Level
    # Where on the web page to read more.
    path: str | None = None
    run_id: str | None = None
    approval_id: str | None = None


@dataclass(frozen=True)
class Claimed:
    id: str
    channel: str
    attempts: int
    created_at: datetime
    message: Message


def add(tx: Transaction, channels: Sequence[str], message: Message) -> None:
    if channels:
        common = asdict(message) | {"status": "pending", "created_at": tx.now, "not_before": tx.now}
        tx.execute(insert(deliveries), [common | {"id": str(uuid.uuid4()), "channel": c} for c in channels])
        tx.wake_beat()


def claim(tx: Transaction, lease: timedelta, busy_channels: Sequence[str]) -> Claimed | None:
    """Take the longest-due delivery. If its sender dies, it falls due again after the lease."""
    due = (deliveries.c.not_before <= tx.now, deliveries.c.channel.not_in(busy_channels))
    query = select(deliveries).where(*due).order_by(deliveries.c.not_before, deliveries.c.seq).limit(1)
    row = tx.execute(query.with_for_update(skip_locked=True)).first()
    if row is None:
        return None
    statement = update(deliveries).where(deliveries.c.id == row.id)
    tx.execute(statement.values(attempts=row.attempts + 1, not_before=tx.now + lease))
    message = Message(row.title, row.body, row.level, row.path, row.run_id, row.approval_id)
    return Claimed(row.id, row.channel, row.attempts + 1, row.created_at, message)


def is_moot(tx: Transaction, message: Message) -> bool:
    if not message.approval_id:
        return False
    status = tx.execute(select(approvals.c.status).where(approvals.c.id == message.approval_id)).scalar()
    return bool(status != "pending")


def settle(tx: Transaction, delivery: Claimed, **values: Any) -> None:
    ours = (deliveries.c.id == delivery.id, deliveries.c.attempts == delivery.attempts)
    tx.execute(update(deliveries).where(*ours).values({"not_before": None} | values))


def of_run(tx: Transaction, run_id: str) -> list[Delivery]:
    query = select(*columns_for(Delivery, deliveries)).where(deliveries.c.run_id == run_id)
    return [record(Delivery, row) for row in tx.execute(query.order_by(deliveries.c.seq))]


def failing_channels(tx: Transaction, since: datetime) -> list[tuple[str, int, str]]:
    """Per channel: how many recent messages have not got through, and one of the causes."""
    stuck = (deliveries.c.created_at >= since, deliveries.c.status.in_(("pending", "failed")))
    query = select(deliveries.c.channel, func.count(), func.max(deliveries.c.error))
    query = query.where(*stuck, deliveries.c.error.is_not(None)).group_by(deliveries.c.channel)
    return [(row[0], row[1], row[2]) for row in tx.execute(query)]
