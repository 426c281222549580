"""Giving up a request from before an edit, and running the task as it is now."""

from tareas.errors import ConflictError
from tareas.operations.approvals.deciding import decider, lock_pending
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.operations.runs import endings
from tareas.operations.runs.starting import Origin, start_extra
from tareas.records import Run
from tareas.store.runs import inputs
from tareas.text import short


def rerun(ctx: Context, reference: str) -> Run:
    """Cancels the request's run, and returns a new one with the same input."""
    ctx.require(Permission.DENY)
    ctx.require(Permission.OPERATE)
    with ctx.db.write() as tx:
        task, old, [approval] = lock_pending(ctx, tx, reference)
        if old is None or not approval.before_edit:
            raise ConflictError(
                f"Request {short(approval.id)} is already about the task as it is now. Approve or deny it."
            )
        why = f"its run was cancelled by {decider(ctx)} to start the edited task"
        ctx.audit(tx, "cancelled", task.id, task.name, "to start the edited task", old.id)
        reason = f"Cancelled by {decider(ctx)}, to start the edited task."
        ending = endings.Ending("cancelled", reason, why_withdrawn=why)
        endings.make_way_for_another(ctx, tx, task, old, ending)
        # The input is still somebody else's words, so it gets no more trust than it had.
        text = inputs.of_run(tx, old.id) if old.has_input else None
        origin = Origin(
            "manual", ctx.actor.name, old.id, text, old.vouched, old.sender_role, old.from_webhook, old.event
        )
        return start_extra(ctx, tx, task, origin).public()
