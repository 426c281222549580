"""Rows of `deliveries`: one message on its way to one channel."""

import json
import secrets
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timedelta
from typing import Any, Self

from sqlalchemy import ColumnElement, func, insert, select, update

from tareas.channels.chat.interface import ChatLocation
from tareas.records import Approval, Delivery, Level
from tareas.records.delivery import OutputFormat
from tareas.store.deliveries.delivery_order import INSTALLATION, PATIENCE, has_its_turn
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import AnyRow, columns_for, record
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
    # Where in the body a run's output starts.
    output_at: int | None = None
    output_format: OutputFormat | None = None
    # These three are set only for an alert. `news` is the end of its title, such as "failed". A summary
    # groups alerts by `cause_key`.
    news: str | None = None
    cause: str | None = None
    cause_key: str | None = None


@dataclass(frozen=True)
class Address:
    """A chat of a two-way channel, or a message in it."""

    channel: str
    place: ChatLocation

    def dump(self) -> str:
        return json.dumps({"channel": self.channel, **asdict(self.place)})

    @classmethod
    def load(cls, stored: str | None) -> Self | None:
        values = json.loads(stored or "{}")
        return cls(values.pop("channel"), ChatLocation(**values)) if values else None


@dataclass(frozen=True)
class StoredDelivery:
    id: str
    channel: str
    attempts: int
    created_at: datetime
    message: Message
    progress: dict[str, str]
    is_open_summary: bool
    # The rest are for two-way channels.
    to: ChatLocation | None
    sent_as: ChatLocation | None
    secret: str | None
    shown: str | None


def _stored(row: AnyRow, **changes: Any) -> StoredDelivery:
    message = Message(**{field.name: getattr(row, field.name) for field in fields(Message)})
    address, sent_as = (
        Address.load(row.address),
        ChatLocation(row.chat, row.message_id, row.thread) if row.chat else None,
    )
    kept = {
        name: getattr(row, name) for name in ("id", "channel", "attempts", "created_at", "secret", "shown")
    }
    return StoredDelivery(
        **kept | changes,
        message=message,
        progress=json.loads(row.progress or "{}"),
        is_open_summary=row.due_by is not None,
        to=address.place if address else None,
        sent_as=sent_as,
    )


def add(tx: Transaction, about: str, channels: Mapping[str, Address | None], message: Message) -> None:
    if channels:
        common = asdict(message) | {"status": "pending", "created_at": tx.now, "not_before": tx.now}
        common["about"] = about
        own = (
            {"id": str(uuid.uuid4()), "channel": c, "address": to and to.dump()} for c, to in channels.items()
        )
        tx.execute(insert(deliveries), [common | row for row in own])
        tx.wake_beat()


def claim(tx: Transaction, lease: timedelta, busy_channels: list[str]) -> StoredDelivery | None:
    """Take the longest-due delivery that has its turn. If its sender dies, it is due after the lease."""
    due = (deliveries.c.not_before <= tx.now, deliveries.c.channel.not_in(busy_channels))
    query = select(deliveries).where(*due, has_its_turn(tx.now - PATIENCE))
    query = query.order_by(deliveries.c.not_before, deliveries.c.seq).limit(1)
    row = tx.execute(query.with_for_update(skip_locked=True)).first()
    if row is None:
        return None
    statement = update(deliveries).where(deliveries.c.id == row.id)
    changes = {
        "attempts": row.attempts + 1,
        "secret": row.secret or (row.approval_id and secrets.token_hex(32)),
    }
    tx.execute(statement.values(**changes, not_before=tx.now + lease))
    return _stored(row, **changes)


def put_back(tx: Transaction, claimed: StoredDelivery, not_before: datetime) -> None:
    """Undoes a claim that led to no attempt."""
    settle(tx, claimed, attempts=claimed.attempts - 1, not_before=not_before)


def postpone(tx: Transaction, delivery_id: str, wait: timedelta) -> None:
    still_due = (deliveries.c.id == delivery_id, deliveries.c.not_before <= tx.now)
    tx.execute(update(deliveries).where(*still_due).values(not_before=tx.now + wait))


def get(tx: Transaction, delivery_id: str) -> StoredDelivery | None:
    row = tx.execute(select(deliveries).where(deliveries.c.id == delivery_id)).first()
    return _stored(row) if row else None


def in_thread(tx: Transaction, channels: list[str], chat: str, thread: str) -> list[StoredDelivery]:
    """The latest few, newest first."""
    there = (deliveries.c.thread == thread, deliveries.c.chat == chat, deliveries.c.channel.in_(channels))
    query = select(deliveries).where(*there).order_by(deliveries.c.seq.desc()).limit(20)
    return [_stored(row) for row in tx.execute(query)]


def address_of_result(tx: Transaction, run_id: str) -> Address | None:
    sent = (
        deliveries.c.run_id == run_id,
        deliveries.c.approval_id.is_(None),
        deliveries.c.thread.is_not(None),
    )
    row = tx.execute(select(deliveries).where(*sent).limit(1)).first()
    return Address(row.channel, ChatLocation(row.chat, row.message_id, row.thread)) if row else None


def outdate(tx: Transaction, approval: Approval) -> None:
    """Schedule an edit of the messages that show this request.

    One that is being sent is checked by its sender.
    """
    shown = deliveries.c.approval_id == approval.id
    if approval.run_id:
        batch = select(approvals.c.id).where(
            approvals.c.run_id == approval.run_id, approvals.c.step == approval.step
        )
        shown = deliveries.c.approval_id.in_(batch)
    _outdate(tx, shown)


def outdate_all(tx: Transaction, task_id: str) -> None:
    """`outdate` for every pending request of a task."""
    pending = (approvals.c.task_id == task_id, approvals.c.alarm_at.is_not(None))
    # A message goes by the first request of its batch, which may be decided already.
    of_their_runs = approvals.c.run_id.in_(select(approvals.c.run_id).where(*pending))
    shown = select(approvals.c.id).where(*pending).union(select(approvals.c.id).where(of_their_runs))
    _outdate(tx, deliveries.c.approval_id.in_(shown))


def _outdate(tx: Transaction, shown: ColumnElement[bool]) -> None:
    idle = (deliveries.c.message_id.is_not(None), deliveries.c.not_before.is_(None))
    if tx.execute(update(deliveries).where(shown, *idle).values(not_before=tx.now)).rowcount:
        tx.wake_beat()


def settle(tx: Transaction, delivery: StoredDelivery, **values: Any) -> bool:
    """False if another sender has taken it over."""
    ours = (
        deliveries.c.id == delivery.id,
        deliveries.c.attempts == delivery.attempts,
        deliveries.c.summary_id.is_(None),
    )
    # Copy it, since a sending thread that timed out may still be adding to it.
    progress = json.dumps(delivery.progress.copy()) if delivery.progress else None
    changes = {"not_before": None, "progress": progress} | values
    if not tx.execute(update(deliveries).where(*ours).values(changes)).rowcount:
        return False
    if ("status" in values or values.get("stuck")) and delivery.message.run_id is None:
        outcome = {name: values[name] for name in ("status", "sent_at", "error", "stuck") if name in values}
        tx.execute(update(deliveries).where(deliveries.c.summary_id == delivery.id).values(outcome))
    return True


def add_part(tx: Transaction, delivery: StoredDelivery, place: ChatLocation) -> None:
    """So that a reply to any part of a result finds its run."""
    what = {"title": "", "body": "", "level": delivery.message.level, "run_id": delivery.message.run_id}
    row = {"id": str(uuid.uuid4()), "channel": delivery.channel, "status": "sent", "created_at": tx.now}
    tx.execute(insert(deliveries).values(**row, **what, **columns_of(place), part_of=delivery.id))


def columns_of(place: ChatLocation) -> dict[str, str | None]:
    return {"chat": place.chat, "message_id": place.message, "thread": place.thread}


def of_run(tx: Transaction, run_id: str) -> list[Delivery]:
    query = select(*columns_for(Delivery, deliveries)).where(
        deliveries.c.run_id == run_id, deliveries.c.part_of.is_(None)
    )
    return [record(Delivery, row) for row in tx.execute(query.order_by(deliveries.c.seq))]


def was_added(tx: Transaction, channel: str, title: str, since: datetime) -> bool:
    """Of a message about the installation."""
    same = (deliveries.c.about == INSTALLATION, deliveries.c.channel == channel, deliveries.c.title == title)
    query = select(deliveries.c.seq).where(*same, deliveries.c.created_at >= since)
    return tx.execute(query.limit(1)).first() is not None


def failing_channels(tx: Transaction, since: datetime) -> list[tuple[str, int, str]]:
    """Per channel: how many recent messages have not got through, and one of the causes."""
    stuck = (deliveries.c.created_at >= since, deliveries.c.status.in_(("pending", "failed")))
    query = select(deliveries.c.channel, func.count(), func.max(deliveries.c.error))
    query = query.where(*stuck, deliveries.c.error.is_not(None)).group_by(deliveries.c.channel)
    return [(row[0], row[1], row[2]) for row in tx.execute(query)]
