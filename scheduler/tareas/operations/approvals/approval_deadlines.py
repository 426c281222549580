"""Reminds people of a request, and ends it when nobody has answered."""

from tareas.operations.approvals.approval_requests import audit_detail, expiry_reason
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.context import Context
from tareas.operations.notices import notices
from tareas.operations.runs import endings
from tareas.records import Approval
from tareas.store.approvals import approvals
from tareas.store.runs import runs
from tareas.store.tasks import tasks


def remind_or_expire(ctx: Context, seen: Approval) -> None:
    with ctx.db.write() as tx:
        task = tasks.lock(tx, seen.task_id)
        approval = approvals.find(tx, seen.id)
        if approval.status != "pending":
            return
        if approval.expires_at > tx.now:
            batch = [a for a in approvals.asked_with(tx, approval) if approvals.mark_reminded(tx, a)]
            if batch and task:
                notices.approval_needed(ctx, tx, task, batch, reminder=True)
            return
        for each in approvals.asked_with(tx, approval):
            if each.status == "pending" and each.expires_at <= tx.now:
                approvals.close(tx, each, "expired")
                ctx.audit(tx, "expired", each.task_id, each.task_name, audit_detail(each), each.run_id)
        if run := runs.get(tx, approval.run_id or ""):
            # A run that is still running an earlier command fails by itself when it reaches this request.
            if run.status == "waiting":
                ending = endings.Ending(
                    "failed", expiry_reason(run, approval), cause=kind_of(approval).expiry_cause
                )
                endings.finish(ctx, tx, task, run, ending)
        elif task:
            notices.request_for_task_expired(ctx, tx, task, approval)
