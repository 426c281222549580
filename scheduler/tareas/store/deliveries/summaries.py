"""The rows of `deliveries` that are summaries, and the alerts that they stand for."""

import uuid
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select, update

from tareas.records import Level
from tareas.store.deliveries.deliveries import Message, StoredDelivery
from tareas.store.deliveries.delivery_order import may_be_gathered
from tareas.store.engine.database import Transaction
from tareas.store.schema import deliveries

_MOST_AT_ONCE = 500


class OpenSummary(NamedTuple):
    id: str
    created_at: datetime
    due_by: datetime


class Group(NamedTuple):
    """A summary's alerts that share a cause."""

    key: str
    news: str
    level: Level
    cause: str
    size: int
    first_at: datetime
    last_at: datetime


def others_counted(tx: Transaction, alert: StoredDelivery, since: datetime, most: int) -> int:
    recent = (deliveries.c.channel == alert.channel, deliveries.c.counted_at >= since)
    return len(
        tx.execute(select(deliveries.c.seq).where(*recent, deliveries.c.id != alert.id).limit(most)).all()
    )


def count(tx: Transaction, alert: StoredDelivery) -> None:
    tx.execute(update(deliveries).where(deliveries.c.id == alert.id).values(counted_at=tx.now))


def open_in(tx: Transaction, channel: str, due_by: datetime) -> OpenSummary:
    """The channel's open summary, locked, or else a new one."""
    query = select(deliveries.c.id, deliveries.c.created_at, deliveries.c.due_by)
    query = query.where(deliveries.c.channel == channel, deliveries.c.due_by.is_not(None))
    if row := tx.execute(query.limit(1).with_for_update()).first():
        return OpenSummary(*row)
    summary = OpenSummary(str(uuid.uuid4()), tx.now, due_by)
    blank = {"channel": channel, "status": "pending", "level": "info", "title": "", "body": ""}
    tx.execute(insert(deliveries).values(summary._asdict() | blank))
    return summary


def lock_if_open(tx: Transaction, summary_id: str) -> OpenSummary | None:
    query = select(deliveries.c.id, deliveries.c.created_at, deliveries.c.due_by)
    query = query.where(deliveries.c.id == summary_id, deliveries.c.due_by.is_not(None))
    row = tx.execute(query.with_for_update()).first()
    return OpenSummary(*row) if row else None


def gather(tx: Transaction, summary: OpenSummary, alert: StoredDelivery) -> set[str]:
    """Put `alert` in the summary, with the channel's others that are due. Returns their causes' keys."""
    joining = update(deliveries).values(summary_id=summary.id, counted_at=tx.now, not_before=None, error=None)
    tx.execute(joining.where(deliveries.c.id == alert.id))
    due = select(deliveries.c.id, deliveries.c.cause_key).order_by(deliveries.c.seq + 0)
    due = due.where(deliveries.c.channel == alert.channel, may_be_gathered(tx.now))
    rows = tx.execute(due.limit(_MOST_AT_ONCE).with_for_update(skip_locked=True)).all()
    tx.execute(joining.where(deliveries.c.id.in_([row.id for row in rows])))
    return {alert.message.cause_key or "", *(row.cause_key for row in rows)}


def were_summarised(
    tx: Transaction, channel: str, keys: Collection[str], since: datetime, before: datetime
) -> bool:
    earlier = select(deliveries.c.seq).where(
        deliveries.c.channel == channel,
        deliveries.c.counted_at >= since,
        deliveries.c.counted_at < before,
        deliveries.c.summary_id.is_not(None),
    )
    return all(tx.execute(earlier.where(deliveries.c.cause_key == key).limit(1)).first() for key in keys)


def schedule(tx: Transaction, summary: OpenSummary, not_before: datetime, due_by: datetime) -> None:
    tx.execute(
        update(deliveries).where(deliveries.c.id == summary.id).values(not_before=not_before, due_by=due_by)
    )


def groups(tx: Transaction, summary_id: str) -> list[Group]:
    """The one whose last alert is the latest comes last."""
    c = deliveries.c
    query = select(
        c.cause_key,
        *(func.min(column) for column in (c.news, c.level, c.cause)),
        func.count(),
        func.min(c.created_at),
        func.max(c.created_at),
    )
    query = query.where(c.summary_id == summary_id).group_by(c.cause_key).order_by(func.max(c.seq))
    return [Group(*row) for row in tx.execute(query)]


def titles(tx: Transaction, summary_id: str, keys: Collection[str], most: int) -> list[str]:
    theirs = (deliveries.c.summary_id == summary_id, deliveries.c.cause_key.in_(keys))
    return list(
        tx.execute(select(deliveries.c.title).where(*theirs).order_by(deliveries.c.seq).limit(most)).scalars()
    )


def latest_titles(tx: Transaction, summary_id: str, most: int) -> list[str]:
    """The title of the last alert of each task that the summary has more than one kind of news of."""
    last = select(func.max(deliveries.c.seq)).where(deliveries.c.summary_id == summary_id)
    last = last.group_by(deliveries.c.about).having(func.count(deliveries.c.news.distinct()) > 1)
    query = select(deliveries.c.title).where(deliveries.c.seq.in_(last.correlate(None)))
    return list(tx.execute(query.order_by(deliveries.c.seq).limit(most)).scalars())


def close(tx: Transaction, summary_id: str, message: Message) -> None:
    written = {name: getattr(message, name) for name in ("title", "body", "level", "path")}
    tx.execute(update(deliveries).where(deliveries.c.id == summary_id).values(**written, due_by=None))


def dissolve(tx: Transaction, summary_id: str) -> None:
    """Delete the summary. Its alerts are sent singly, and join no other summary."""
    freed = {"summary_id": None, "news": None, "not_before": tx.now}
    tx.execute(update(deliveries).where(deliveries.c.summary_id == summary_id).values(freed))
    tx.execute(delete(deliveries).where(deliveries.c.id == summary_id))
