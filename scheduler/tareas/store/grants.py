"""Rows of `grants`."""

import uuid
from datetime import datetime
from functools import partial

from sqlalchemy import ColumnElement, delete, insert, select, update

from tareas.records import Approval, ApprovalKind, Grant, Page
from tareas.store.database import Transaction
from tareas.store.lookup import columns_for, only, page, record, starts_with
from tareas.store.schema import grants, tasks

_ALL = select(*columns_for(Grant, grants), tasks.c.name.label("task_name")).join_from(
    grants, tasks, tasks.c.id == grants.c.task_id
)
_grant = partial(record, Grant)


def _live(tx: Transaction) -> ColumnElement[bool]:
    return grants.c.expires_at.is_(None) | (grants.c.expires_at > tx.now)


def _for(task_id: str, kind: ApprovalKind, command: str) -> ColumnElement[bool]:
    return (grants.c.task_id == task_id) & (grants.c.kind == kind) & (grants.c.command == command)


def add(tx: Transaction, approval: Approval, scope: str, by: str, expires_at: datetime | None) -> None:
    tx.execute(delete(grants).where(_for(approval.task_id, approval.kind, approval.command)))
    what = {"task_id": approval.task_id, "kind": approval.kind, "command": approval.command, "scope": scope}
    made = {"id": str(uuid.uuid4()), "created_at": tx.now, "created_by": by, "expires_at": expires_at}
    tx.execute(insert(grants), what | made)


def use(tx: Transaction, task_id: str, scope: str, kind: ApprovalKind, command: str) -> bool:
    statement = update(grants).where(_for(task_id, kind, command), grants.c.scope == scope, _live(tx))
    return tx.execute(statement.values(uses=grants.c.uses + 1)).rowcount > 0


def commands(tx: Transaction, task_id: str, scope: str) -> list[str]:
    ours = (grants.c.task_id == task_id, grants.c.scope == scope, grants.c.kind == "command", _live(tx))
    return list(tx.execute(select(grants.c.command).where(*ours).order_by(grants.c.seq)).scalars())


def find(tx: Transaction, reference: str) -> Grant:
    rows = tx.execute(_ALL.where(starts_with(grants.c.id, reference)).limit(5)).all()
    return _grant(only(rows, "grant", reference))


def listing(tx: Transaction, *, task_id: str | None, limit: int, cursor: str | None) -> Page[Grant]:
    query = _ALL.where(_live(tx), *([grants.c.task_id == task_id] if task_id else []))
    return page(tx, query, grants.c.seq, _grant, limit=limit, cursor=cursor)


def remove(tx: Transaction, grant_id: str) -> None:
    tx.execute(delete(grants).where(grants.c.id == grant_id))


def remove_all(tx: Transaction, task_id: str) -> int:
    """Returns how many had not expired."""
    removed = tx.execute(delete(grants).where(grants.c.task_id == task_id).returning(grants.c.expires_at))
    return sum(expires_at is None or expires_at > tx.now for expires_at in removed.scalars().all())
