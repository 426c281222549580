"""Denials that last: for so long, a task that wants the same again is denied without asking."""

from datetime import timedelta

from tareas.errors import InputError
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.approvals.kinds.kind import DENY_FOR
from tareas.operations.approvals.permits import Action
from tareas.operations.context import Context
from tareas.records import Approval
from tareas.schedules import format_duration, parse_duration
from tareas.store.approvals import approvals
from tareas.store.engine.database import Transaction
from tareas.store.runs.runs import StoredRun
from tareas.text import clip, quoted
from tareas.text.numbers import refuse_two_readings
from tareas.text.times import moment

_LONGEST = timedelta(days=365)


def length_of(lasting: str) -> timedelta:
    try:
        refuse_two_readings(lasting)
    except ValueError as error:
        raise InputError(f"Nothing was denied: {error}") from None
    if not timedelta(0) <= (length := parse_duration(lasting)) <= _LONGEST:
        raise InputError(f"A denial lasts up to {_LONGEST.days}d, not {quoted(lasting)}.")
    return length


def make_last(ctx: Context, tx: Transaction, denied: Approval, length: timedelta) -> Approval:
    """From now on. A length of zero lets the task ask again. The caller holds the task's lock."""
    if not kind_of(denied).offers(DENY_FOR.name):
        raise InputError("Only a command or a call can be denied for a time. Deny this request by itself.")
    term = f"for {format_duration(length)}" if length else "no longer"
    detail = f"{term}: {clip(denied.command, 4000)}"
    ctx.audit(tx, "denied", denied.task_id, denied.task_name, detail, denied.run_id)
    return approvals.deny_until(tx, denied, tx.now + length if length else None)


def in_force(tx: Transaction, run: StoredRun, action: Action) -> str | None:
    """What to tell a run that wants what is denied."""
    denied = approvals.lasting_denial(tx, run.task_id, action.kind, action.text)
    if denied is None or denied.denied_until is None:
        return None
    until = f"{denied.decided_by} denied this until {moment(denied.denied_until, run.timezone)}"
    return f"{until}: {denied.denial}" if denied.denial else until
