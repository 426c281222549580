"""Answering what a run has asked."""

from tareas.errors import ConflictError, InputError
from tareas.operations.approvals.approval_requests import audit_detail
from tareas.operations.approvals.deciding import decider, lock_pending, resume_if_decided
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.records import Approval
from tareas.store.approvals import approvals
from tareas.store.tasks.idempotency_keys import KeyedRequest
from tareas.task.fields import checked_text
from tareas.text import clip, short

LONGEST_MESSAGE = 20_000


def written(text: str, what: str) -> str:
    """A person's answer or reply."""
    text = text.replace("\r\n", "\n").strip()
    if len(text) > LONGEST_MESSAGE:
        raise InputError(f"The {what} has {len(text):,} characters; the limit is {LONGEST_MESSAGE:,}.")
    try:
        return checked_text(text)
    except ValueError as error:
        raise InputError(f"The {what} {error}") from None


def answer(ctx: Context, reference: str, text: str, *, once: KeyedRequest | None = None) -> Approval:
    """Any text will do, also where there are choices. It permits nothing."""
    ctx.require(Permission.ANSWER)
    text = written(text, "answer")
    with ctx.db.write() as tx:
        task, run, [question] = lock_pending(ctx, tx, reference)
        if not kind_of(question).takes_answer or run is None:
            raise ConflictError(f"Request {short(question.id)} is no question. Approve or deny it.")
        question = approvals.close(tx, question, "approved", decider(ctx), answer=text)
        ctx.audit(tx, "answered", task.id, task.name, f"{audit_detail(question)}\n{clip(text, 4000)}", run.id)
        resume_if_decided(tx, run, question)
        if once:
            once.remember(tx, question.id)
        return question
