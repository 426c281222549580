"""What a person is shown with a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from tareas.operations.approvals import granting
from tareas.operations.approvals.permits import Permits
from tareas.operations.approvals.unanswered import Unanswered, unanswered
from tareas.operations.context import Context
from tareas.operations.permissions import Permission
from tareas.records import Approval, Diff, Grant, Step
from tareas.store.approvals import approvals
from tareas.store.engine.database import Transaction
from tareas.store.runs import diffs, runs, steps
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.engines import engine_of


@dataclass(frozen=True)
class RequestDetails:
    """What a person needs in order to decide."""

    approval: Approval
    prompt: str
    # None once the task has been removed.
    schedule: str | None
    sandbox: bool
    env: tuple[str, ...]
    steps: list[Step]
    # No agent is behind it: the command is a line of the task's own.
    scripted: bool
    hosts: tuple[str, ...]
    # Those that a command could use.
    secrets: tuple[str, ...]
    # The requests that were made at once with it, itself included, in order.
    batch: list[Approval]
    unanswered: Unanswered | None
    # Those that were made with its approval and have not ended.
    grants: list[Grant]
    # The same has been granted again by a later answer.
    regranted: bool
    # Why its command would ask again in spite of the rules that came with it.
    shortfall: str | None
    # It is approved, and its run has yet to reach it.
    is_ahead: bool
    # Of the batch, by the request's id.
    diffs: dict[str, Diff]


def find(ctx: Context, reference: str) -> RequestDetails:
    ctx.require(Permission.SEE_APPROVALS)
    with ctx.db.read() as tx:
        return details_of(tx, [approvals.find(tx, reference)])[0]


def details_of(
    tx: Transaction, requests: Sequence[Approval], *, last_steps: int | None = None
) -> list[RequestDetails]:
    if not requests:
        return []
    their_tasks = tasks.by_id(tx, {each.task_id for each in requests})
    their_runs = runs.by_id(tx, {each.run_id for each in requests if each.run_id})
    done = steps.of_runs(tx, list(their_runs), last=last_steps)
    found = []
    for each, batch in zip(requests, approvals.asked_with_each(tx, requests), strict=True):
        task, run = their_tasks.get(each.task_id), their_runs.get(each.run_id or "")
        found.append(_details(tx, each, batch, task, run, done[run.id] if run else []))
    return found


def _details(
    tx: Transaction,
    approval: Approval,
    batch: list[Approval],
    task: StoredTask | None,
    run: StoredRun | None,
    done: list[Step],
) -> RequestDetails:
    # A run does what its own copy of the task says.
    source = run or task
    own = granting.still_granted(tx, approval)
    reached = any((step.number, step.position) == (approval.step, approval.position) for step in done)
    return RequestDetails(
        approval=approval,
        prompt=_what_was_asked(source) if source else "",
        schedule=task.schedule if task else None,
        sandbox=bool(source and source.options.sandbox and not approval.outside_sandbox),
        env=source.options.env if source else (),
        steps=done,
        scripted=bool(run and not engine_of(run.model or run.options.model).has_agent),
        hosts=source.options.hosts if source else (),
        secrets=source.options.secrets if source and not approval.outside_sandbox else (),
        batch=batch,
        unanswered=unanswered(tx, approval),
        grants=own,
        regranted=len(granting.granted_alike(tx, approval)) > len(own),
        shortfall=granting.shortfall(Permits(tx, task), approval) if task and own else None,
        is_ahead=approval.status == "approved" and bool(run and not run.finished_at and not reached),
        diffs=diffs.of_requests(tx, batch),
    )


def _what_was_asked(source: StoredRun | StoredTask) -> str:
    if isinstance(source, StoredRun) and source.message:
        return f"{source.prompt}\n\n{source.sender} replied:\n{source.message}"
    return source.prompt
