import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, case, exists, func, insert, select, update

from tareas.records import Approval, ApprovalStatus, Page
from tareas.records.approval import FOR_DEFINITION
from tareas.store.deliveries import deliveries
from tareas.store.engine.database import Transaction
from tareas.store.engine.lookup import AnyRow, among, columns_for, only, page, record, starts_with
from tareas.store.schema import approvals, runs, steps
from tareas.store.schema.columns import Instant
from tareas.task.agent_rules import Proposal
from tareas.task.definition import Options
from tareas.task.stored_options import read_options
from tareas.task.variables import masked_lines

_ALL = select(*columns_for(Approval, approvals))
_IS_PENDING = approvals.c.alarm_at.is_not(None)
_PENDING_OF_TASK = _ALL.where(_IS_PENDING, approvals.c.task_id == bindparam("task_id"))
_AT = _ALL.where(*(approvals.c[name] == bindparam(name) for name in ("run_id", "step", "position")))
_UPDATE = update(approvals).where(approvals.c.id == bindparam("approval_id"), _IS_PENDING)


def _approval(row: AnyRow) -> Approval:
    found = record(Approval, row)
    # Mask the variables on reading, because the first release stored them unmasked.
    return found.model_copy(update={"variables": masked_lines(found.variables)}) if found.variables else found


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


def request_for_task(tx: Transaction, task_id: str, kinds: Sequence[str]) -> Approval | None:
    """A task has at most one pending request for trust or rules, one to resume it and one to run it."""
    row = tx.execute(_PENDING_OF_TASK.where(approvals.c.kind.in_(kinds)), {"task_id": task_id}).first()
    return _approval(row) if row else None


def pending_with_options(tx: Transaction, task_id: str) -> list[tuple[str, datetime, datetime, Options]]:
    """For each request of the task's runs: its id, when it was made, its expiry, and its run's options."""
    query = select(approvals.c.id, approvals.c.created_at, approvals.c.expires_at, runs.c.options_json)
    query = query.join(runs, runs.c.id == approvals.c.run_id).where(
        _IS_PENDING, approvals.c.task_id == task_id
    )
    return [(row[0], row[1], row[2], read_options(row[3]).options) for row in tx.execute(query)]


def pending_of_run(tx: Transaction, run_id: str) -> list[Approval]:
    """In the order in which they would run."""
    return [approval for approval in of_run(tx, run_id) if approval.status == "pending"]


def asked_with(tx: Transaction, approval: Approval) -> list[Approval]:
    """The requests that were made at once with this one, itself included."""
    return asked_with_each(tx, [approval])[0]


def asked_with_each(tx: Transaction, requests: Sequence[Approval]) -> list[list[Approval]]:
    query = _ALL.where(among(tx, approvals.c.run_id, {each.run_id for each in requests if each.run_id}))
    batches = defaultdict(list)
    for row in tx.execute(query.order_by(approvals.c.position)):
        batches[row.run_id, row.step, row.created_at].append(_approval(row))
    return [batches[a.run_id, a.step, a.created_at] if a.run_id else [a] for a in requests]


def shown_with(tx: Transaction, approval_id: str | None) -> list[Approval]:
    """The requests of a message. There are none once they have been pruned."""
    row = tx.execute(_ALL.where(approvals.c.id == approval_id)).first() if approval_id else None
    return asked_with(tx, _approval(row)) if row else []


def rest_of_run_is_approved(tx: Transaction, run_id: str) -> bool:
    query = select(approvals.c.id).where(approvals.c.run_id == run_id, approvals.c.rest_of_run)
    return tx.execute(query.limit(1)).first() is not None


def lasting_denial(tx: Transaction, task_id: str, kind: str, text: str) -> Approval | None:
    same = (approvals.c.task_id == task_id, approvals.c.kind == kind, approvals.c.command == text)
    query = _ALL.where(*same, approvals.c.denied_until > tx.now).order_by(approvals.c.denied_until.desc())
    row = tx.execute(query.limit(1)).first()
    return _approval(row) if row else None


def deny_until(tx: Transaction, approval: Approval, until: datetime | None) -> Approval:
    """It replaces the time of any other denial of the same thing."""
    same = (approvals.c.kind == approval.kind, approvals.c.command == approval.command)
    lasting = (approvals.c.task_id == approval.task_id, approvals.c.denied_until > tx.now)
    tx.execute(update(approvals).where(*same, *lasting).values(denied_until=None))
    tx.execute(update(approvals).where(approvals.c.id == approval.id).values(denied_until=until))
    return approval.model_copy(update={"denied_until": until})


def approved_and_not_begun(tx: Transaction, task_id: str, run_id: str | None = None) -> list[Approval]:
    """Of one run, or of all the task's unfinished ones. An answered question is not among them."""
    unfinished = select(runs.c.id).where(runs.c.task_id == task_id, runs.c.finished_at.is_(None))
    begun = exists().where(
        steps.c.run_id == approvals.c.run_id,
        steps.c.number == approvals.c.step,
        steps.c.position == approvals.c.position,
        steps.c.permit.is_not(None),
    )
    ours = approvals.c.run_id == run_id if run_id else approvals.c.run_id.in_(unfinished)
    query = _ALL.where(ours, approvals.c.status == "approved", approvals.c.answer.is_(None), ~begun)
    return [_approval(row) for row in tx.execute(query)]


def withdraw_approved(tx: Transaction, approval: Approval, why: str) -> None:
    """For one that will never be acted on. It keeps its time, by which its grants are known."""
    statement = update(approvals).where(approvals.c.id == approval.id)
    words = f"it was approved by {approval.decided_by}, but {why}"
    tx.execute(statement.values(status="cancelled", decided_by=None, why_withdrawn=words))
    deliveries.outdate(tx, approval)


def past_commands(tx: Transaction, task_id: str, limit: int) -> list[str]:
    query = select(approvals.c.command).where(approvals.c.task_id == task_id, approvals.c.kind == "command")
    return list(tx.execute(query.order_by(approvals.c.seq.desc()).limit(limit)).scalars())


def proposal_of_task(tx: Transaction, task_id: str, kinds: Sequence[str] = FOR_DEFINITION) -> Proposal:
    """What approving the task's pending request would apply."""
    ours = (_IS_PENDING, approvals.c.task_id == task_id, approvals.c.kind.in_(kinds))
    row = tx.execute(select(approvals.c.proposal).where(*ours)).first()
    values = json.loads(row.proposal or '{"trusted": true}') if row else {}
    return {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}


def count_pending(tx: Transaction) -> int:
    count: int = tx.execute(select(func.count()).select_from(approvals).where(_IS_PENDING)).scalar_one()
    return count


def due(tx: Transaction, limit: int) -> list[Approval]:
    query = _ALL.where(approvals.c.alarm_at <= tx.now).order_by(approvals.c.alarm_at).limit(limit)
    return sorted(map(_approval, tx.execute(query)), key=lambda approval: approval.position or 0)


def add(tx: Transaction, approval: Approval, remind_at: datetime, proposal: Proposal | None = None) -> None:
    stored = {"alarm_at": remind_at, "proposal": json.dumps(proposal) if proposal else None}
    tx.execute(insert(approvals), vars(approval) | stored)
    tx.wake_beat()


def retime(tx: Transaction, changes: Sequence[tuple[str, datetime, datetime]]) -> None:
    """Each change is an id, its expiry, and its reminder."""
    expiry, reminder = (bindparam(name, type_=Instant()) for name in ("expiry", "reminder"))
    statement = _UPDATE.values(
        expires_at=expiry, alarm_at=case((approvals.c.reminded, expiry), else_=reminder)
    )
    tx.execute(
        statement, [dict(zip(("approval_id", "expiry", "reminder"), row, strict=True)) for row in changes]
    )
    tx.wake_beat()


def withdraw_all(tx: Transaction, task_id: str) -> None:
    deliveries.outdate_all(tx, task_id)
    statement = update(approvals).where(_IS_PENDING, approvals.c.task_id == task_id)
    tx.execute(statement.values(status="cancelled", decided_at=tx.now, alarm_at=None))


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
    **outcome: Any,
) -> Approval:
    values = {"status": status, "decided_at": tx.now, "decided_by": by, **outcome}
    change(tx, approval.id, alarm_at=None, **values)
    deliveries.outdate(tx, approval)
    return approval.model_copy(update=values)


def change(tx: Transaction, approval_id: str, **values: Any) -> None:
    """Only while it is pending."""
    tx.execute(_UPDATE, {"approval_id": approval_id, **values})
