"""Rows of `audit_events`."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import insert, select

from tareas.records import Event, Page
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for, page, record
from tareas.store.schema import events

_ALL = select(*columns_for(Event, events))
_INSERT = insert(events)
_event = partial(record, Event)


def add(tx: Transaction, entries: Sequence[Event]) -> None:
    tx.execute(_INSERT, [vars(entry) for entry in entries])


def listing(tx: Transaction, *, task_id: str | None, limit: int, cursor: str | None) -> Page[Event]:
    query = _ALL.where(events.c.task_id == task_id) if task_id else _ALL
    return page(tx, query, events.c.seq, _event, limit=limit, cursor=cursor, newest_first=True)


def latest(tx: Transaction, task_id: str, actions: Sequence[str], until: datetime) -> Event | None:
    query = _ALL.where(events.c.task_id == task_id, events.c.action.in_(actions), events.c.at <= until)
    row = tx.execute(query.order_by(events.c.seq.desc()).limit(1)).first()
    return _event(row) if row else None
