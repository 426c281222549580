"""Asks a person for approval, and keeps each request's expiry right."""

import json
import uuid
from datetime import datetime, timedelta
from typing import Any

from tareas.operations import notices
from tareas.operations.context import Context
from tareas.operations.timing import duration, jitter_of, schedule_of
from tareas.records import Approval, ApprovalKind
from tareas.store import approvals, runs, tasks
from tareas.store.database import Transaction
from tareas.store.runs import StoredRun
from tareas.store.tasks import StoredTask
from tareas.text import clip, short

_HOUR = timedelta(hours=1)


def ask_for_run(
    ctx: Context,
    tx: Transaction,
    task: StoredTask,
    run: StoredRun,
    *,
    kind: ApprovalKind,
    step: int,
    position: int,
    command: str,
    reason: str | None,
    workdir: str | None,
) -> Approval:
    """Park a run until a person has decided on its next step."""
    runs.move(tx, run, "waiting", reason="Waiting for approval.")
    place = {"run_id": run.id, "step": step, "position": position, "workdir": workdir}
    expires_at = _expiry(task, run, tx.now, tx.now)
    return _ask(ctx, tx, task, kind, command, expires_at, place | {"reason": reason})


def ask_for_trust(ctx: Context, tx: Transaction, task_id: str) -> None:
    task = tasks.get(tx, task_id)
    if task is None or any(approval.kind == "trust" for approval in approvals.pending_of_task(tx, task_id)):
        return
    expires_at = tx.now + duration(task.options.approval_timeout)
    place = dict.fromkeys(("run_id", "step", "position", "reason"))
    _ask(
        ctx,
        tx,
        task,
        "trust",
        _whole_definition(task),
        expires_at,
        place | {"workdir": task.options.workdir},
    )


def _whole_definition(task: StoredTask) -> str:
    # Each value is quoted and the prompt comes last, so that no text can pose as another field.
    fields = {key: value for key, value in task.definition().written().items() if key != "prompt"}
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
    return "\n".join([*lines, "prompt:", task.prompt])


def _ask(
    ctx: Context,
    tx: Transaction,
    task: StoredTask,
    kind: ApprovalKind,
    command: str,
    expires_at: datetime,
    rest: dict[str, Any],
) -> Approval:
    approval = Approval.model_construct(
        id=str(uuid.uuid4()),
        kind=kind,
        status="pending",
        task_id=task.id,
        task_name=task.name,
        command=command,
        created_at=tx.now,
        expires_at=expires_at,
        decided_at=None,
        decided_by=None,
        denial=None,
        **rest,
    )
    approvals.add(tx, approval, _reminder(tx.now, expires_at))
    ctx.audit(tx, "asked", task.id, task.name, audit_detail(approval), approval.run_id)
    notices.approval_needed(ctx, tx, task, approval)
    return approval


def audit_detail(approval: Approval) -> str:
    return f"{approval.kind} {short(approval.id)}: {clip(approval.command, 4000)}"


def withdraw_trust_request(tx: Transaction, task_id: str) -> None:
    """A request shows one definition, and is void once the task has another."""
    for approval in approvals.pending_of_task(tx, task_id):
        if approval.kind == "trust":
            approvals.close(tx, approval, "cancelled")


def retime(tx: Transaction, task_id: str) -> None:
    """Follow a change to when the task next runs."""
    for approval in approvals.pending_of_task(tx, task_id):
        task, run = tasks.get(tx, task_id), runs.get(tx, approval.run_id or "")
        if task and run and approval.expires_at > tx.now:
            expires_at = _expiry(task, run, approval.created_at, tx.now)
            approvals.retime(tx, approval.id, expires_at, _reminder(approval.created_at, expires_at))


def _expiry(task: StoredTask, run: StoredRun, asked_at: datetime, now: datetime) -> datetime:
    """The timeout, unless the request would by then be over an hour old and block a daily-or-slower slot."""
    timeout = asked_at + duration(run.options.approval_timeout)
    schedule = schedule_of(task)
    if not (schedule and task.next_run_at) or task.options.overlap == "allow":
        return timeout
    if (schedule.shortest_gap(now) or _HOUR) < timedelta(days=1):
        return timeout
    offset = jitter_of(task.id, task.options.jitter)
    slot = schedule.next_after(max(asked_at + _HOUR, now) - offset)
    return min(timeout, slot + offset) if slot else timeout


def _reminder(asked_at: datetime, expires_at: datetime) -> datetime:
    return expires_at - min(4 * _HOUR, (expires_at - asked_at) / 4)
