"""A message waits for the earlier ones that have the same task, channel and chat."""

from datetime import datetime, timedelta

from sqlalchemy import BindParameter, ColumnElement, FromClause, and_, exists, literal_column, select

from tareas.store.engine.database import Transaction
from tareas.store.schema import deliveries

# What messages without a task are about.
INSTALLATION = "installation"
# The longest that a request waits behind earlier messages, and that a rejected message holds up later ones.
PATIENCE = timedelta(minutes=1)

_earlier, _summary = deliveries.alias("earlier"), deliveries.alias("summary")
# Spelled out, because a database uses a partial index only for a condition that it can see.
_PENDING = literal_column("'pending'", deliveries.c.status.type)
_IS_AHEAD = (
    _earlier.c.status == _PENDING,
    _earlier.c.about == deliveries.c.about,
    _earlier.c.channel == deliveries.c.channel,
    _earlier.c.seq < deliveries.c.seq,
    _earlier.c.address.is_not_distinct_from(deliveries.c.address),
    ~_earlier.c.stuck,
)
_IN_OPEN_SUMMARY = exists().where(_summary.c.id == _earlier.c.summary_id, _summary.c.due_by.is_not(None))


def has_its_turn(patient_since: datetime | BindParameter[datetime]) -> ColumnElement[bool]:
    """The condition that no earlier message is ahead of a delivery.

    An edit of a sent message never waits. Alerts in an open summary are not counted here: see
    `summary_ahead`.
    """
    urgent = deliveries.c.approval_id.is_not(None) & (deliveries.c.created_at <= patient_since)
    return (deliveries.c.status != _PENDING) | urgent | ~exists().where(*_IS_AHEAD, ~_IN_OPEN_SUMMARY)


def may_be_gathered(now: datetime) -> ColumnElement[bool]:
    """An alert that is due, and has nothing ahead of it but others that go in the summary."""

    def is_due_alert(row: FromClause) -> ColumnElement[bool]:
        due = row.c.not_before.is_not(None) & (row.c.not_before <= now)
        return and_(due, row.c.news.is_not(None), row.c.progress.is_(None), row.c.address.is_(None))

    return is_due_alert(deliveries) & ~exists().where(*_IS_AHEAD, ~_IN_OPEN_SUMMARY, ~is_due_alert(_earlier))


def summary_ahead(tx: Transaction, delivery_id: str) -> str | None:
    """The id of an unsent summary that holds an earlier alert of this delivery's task."""
    query = select(_earlier.c.summary_id).where(
        deliveries.c.id == delivery_id,
        deliveries.c.status == _PENDING,
        *_IS_AHEAD,
        _earlier.c.summary_id.is_not(None),
    )
    return tx.execute(query.order_by(_earlier.c.seq.desc()).limit(1)).scalar()
