"""Rows of `audit_events`."""

import json
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import insert, select

from tareas.records import Event, Page
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import columns_for, page, record
from tareas.store.schema import events
from tareas.task.definition import FIELDS

_ALL = select(*columns_for(Event, events))
_INSERT = insert(events)
_event = partial(record, Event)


def add(tx: Transaction, entries: Sequence[Event]) -> None:
    tx.execute(_INSERT, [vars(entry) for entry in entries])


def add_edit(tx: Transaction, entry: Event, fields: Sequence[str]) -> None:
    tx.execute(_INSERT, vars(entry) | {"edited_fields": json.dumps(fields)})


def fields_edited_since(tx: Transaction, task_id: str, since: datetime) -> set[str]:
    """An edit that does not list its fields may have changed any of them."""
    edits = (events.c.task_id == task_id, events.c.action == "edited", events.c.at >= since)
    lists = tx.execute(select(events.c.edited_fields).where(*edits).distinct()).scalars()
    return {name for listed in lists for name in (json.loads(listed) if listed else FIELDS)}


def has_happened(tx: Transaction, task_id: str, action: str, since: datetime) -> bool:
    query = select(events.c.seq).where(events.c.task_id == task_id, events.c.action == action)
    return tx.execute(query.where(events.c.at > since).limit(1)).first() is not None


def listing(tx: Transaction, *, task_id: str | None, limit: int, cursor: str | None) -> Page[Event]:
    query = _ALL.where(events.c.task_id == task_id) if task_id else _ALL
    return page(tx, query, events.c.seq, _event, limit=limit, cursor=cursor, newest_first=True)


def latest(tx: Transaction, task_id: str, actions: Sequence[str], until: datetime) -> Event | None:
    query = _ALL.where(events.c.task_id == task_id, events.c.action.in_(actions), events.c.at <= until)
    row = tx.execute(query.order_by(events.c.seq.desc()).limit(1)).first()
    return _event(row) if row else None
