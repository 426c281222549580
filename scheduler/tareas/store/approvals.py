"""Rows of `approvals`."""

from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import bindparam, func, insert, select, update

from tareas.records import Approval, ApprovalStatus, Page
from tareas.store.database import Transaction
from tareas.store.lookup import columns_for, only, page, record, starts_with
from tareas.store.schema import approvals

_ALL = select(*columns_for(Approval, approvals))
_IS_PENDING = approvals.c.alarm_at.is_not(None)
_PENDING_OF_TASK = _ALL.where(_IS_PENDING, approvals.c.task_id == bindparam("task_id"))
_AT = _ALL.where(*(approvals.c[name] == bindparam(name) for name in ("run_id", "step", "position")))
_UPDATE = update(approvals).where(approvals.c.id == bindparam("approval_id"), _IS_PENDING)
_approval = partial(record, Approval)


def find(tx: Transaction, reference: str) -> Approval:
    rows = tx.execute(_ALL.where(starts_with(approvals.c.id, reference)).limit(5)).all()
    return _approval(only(rows, "approval", reference))


def at(tx: Transaction, run_id: str, step: int, position: int) -> Approval | None:
    row = tx.execute(_AT, {"run_id": run_id, "step": step, "position": position}).first()
    return _approval(row) if row else None


def of_run(tx: Transaction, run_id: str) -> list[Approval]:
    query = _ALL.where(approvals.c.run_id == run_id).order_by(approvals.c.step, approvals.c.position)
    return [_approval(row) for row in tx.execute(query)]


def pending(tx: Transaction, *, limit: int, cursor: str | None) -> Page[Approval]:
    return page(tx, _ALL.where(_IS_PENDING), approvals.c.seq, _approval, limit=limit, cursor=cursor)


def newest_pending(tx: Transaction, limit: int) -> list[Approval]:
    rows = tx.execute(_ALL.where(_IS_PENDING).order_by(approvals.c.seq.desc()).limit(limit)).all()
    return [_approval(row) for row in reversed(rows)]


def pending_of_task(tx: Transaction, task_id: str) -> list[Approval]:
    return [_approval(row) for row in tx.execute(_PENDING_OF_TASK, {"task_id": task_id})]


def count_pending(tx: Transaction) -> int:
    count: int = tx.execute(select(func.count()).select_from(approvals).where(_IS_PENDING)).scalar_one()
    return count


def due(tx: Transaction, limit: int) -> list[Approval]:
    query = _ALL.where(approvals.c.alarm_at <= tx.now).order_by(approvals.c.alarm_at).limit(limit)
    return [_approval(row) for row in tx.execute(query)]


def add(tx: Transaction, approval: Approval, remind_at: datetime) -> None:
    tx.execute(insert(approvals), vars(approval) | {"alarm_at": remind_at})
    tx.wake_beat()


def retime(tx: Transaction, approval_id: str, expires_at: datetime, remind_at: datetime) -> None:
    reminded = tx.execute(select(approvals.c.reminded).where(approvals.c.id == approval_id)).scalar()
    _change(tx, approval_id, expires_at=expires_at, alarm_at=expires_at if reminded else remind_at)
    tx.wake_beat()


def mark_reminded(tx: Transaction, approval: Approval) -> bool:
    """True for the one caller who is to send the reminder."""
    statement = _UPDATE.where(~approvals.c.reminded, approvals.c.alarm_at <= tx.now)
    values = {"approval_id": approval.id, "reminded": True, "alarm_at": approval.expires_at}
    return tx.execute(statement, values).rowcount == 1


def close(
    tx: Transaction,
    approval: Approval,
    status: ApprovalStatus,
    by: str | None = None,
    denial: str | None = None,
) -> Approval:
    values = {"status": status, "decided_at": tx.now, "decided_by": by, "denial": denial}
    _change(tx, approval.id, alarm_at=None, **values)
    return approval.model_copy(update=values)


def _change(tx: Transaction, approval_id: str, **values: Any) -> None:
    tx.execute(_UPDATE, {"approval_id": approval_id, **values})
