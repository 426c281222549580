"""The one check that every command and tool call passes, whoever proposed it."""

from dataclasses import dataclass
from functools import partial

from tareas.operations import approval_requests
from tareas.operations.context import Actor
from tareas.records import ApprovalKind, Permit, Step, StepKind
from tareas.store import approvals, grants, steps
from tareas.store.columns import UNSTORABLE
from tareas.store.database import Transaction
from tareas.store.runs import StoredRun
from tareas.store.tasks import StoredTask
from tareas.task.definition import grant_scope
from tareas.text import short
from tareas.text.masking import HIDDEN, Mask
from tareas_workers.runs.attempt import Attempt, Place, new_step
from tareas_workers.runs.early_exits import Parked, failed


@dataclass(frozen=True)
class Proposal:
    place: Place
    kind: StepKind
    text: str
    reason: str | None = None
    workdir: str | None = None
    allowed_by_config: bool = False

    @property
    def approval_kind(self) -> ApprovalKind:
        return "tool" if self.kind == "tool" else "command"


def actor_of(run: StoredRun) -> Actor:
    return Actor(
        f"run {short(run.id)}", "run", agent=True, owner=run.owner, task_id=run.task_id, run_id=run.id
    )


def admit(attempt: Attempt, proposal: Proposal, mask: Mask) -> Step:
    """Journal the proposal as started, denied or refused, or park the run. Only a started one may run."""
    attempt.before_a_step()
    shown = mask(proposal.text)
    if refusal := _refusal(attempt, proposal.text, shown):
        return attempt.record(proposal.place, proposal.kind, "refused", shown, refusal)
    step = attempt.journal(proposal.place, partial(_decide, attempt, proposal, mask))
    if step is None:
        raise Parked
    return step


def _refusal(attempt: Attempt, text: str, shown: str) -> str | None:
    # The database would store other characters, and a person would approve other text than runs.
    if UNSTORABLE.search(text):
        return "It holds a NUL character or bytes that are not text."
    if HIDDEN in text:
        return f"It holds {HIDDEN}, which stands for a secret. Use the secret's variable instead."
    if any(s.status == "interrupted" and s.text.split() == shown.split() for s in attempt.steps.values()):
        return "It was interrupted earlier in this run and may have taken effect, so it is not run again."
    return None


def _decide(
    attempt: Attempt, proposal: Proposal, mask: Mask, tx: Transaction, task: StoredTask, run: StoredRun
) -> Step | None:
    step = partial(
        new_step, tx.now, proposal.place, proposal.kind, text=mask(proposal.text), reason=proposal.reason
    )
    # Asking parks a run, so its first attempt cannot have an approval yet.
    approval = approvals.at(tx, run.id, *proposal.place) if run.attempt > 1 else None
    if approval and approval.status == "denied":
        decided = step("denied", output=approval.denial and mask(approval.denial))
    elif approval:
        if approval.status != "approved" or approval.command != proposal.text:
            raise failed(
                f"Approval {short(approval.id)} does not cover what was about to run, so nothing ran."
            )
        decided = step("started", permit="approval")
    elif permit := _standing_permit(tx, task, run, proposal):
        decided = step("started", permit=permit)
    else:
        approval_requests.ask_for_run(
            attempt.ctx.acting_as(actor_of(run)),
            tx,
            task,
            run,
            kind=proposal.approval_kind,
            step=proposal.place.number,
            position=proposal.place.position,
            command=proposal.text,
            reason=proposal.reason,
            workdir=proposal.workdir,
        )
        return None
    steps.add(tx, run, decided)
    return decided


def _standing_permit(tx: Transaction, task: StoredTask, run: StoredRun, proposal: Proposal) -> Permit | None:
    if run.trusted and task.trusted:
        return "trust"
    if proposal.allowed_by_config:
        return "config"
    if grants.use(tx, task.id, grant_scope(run.prompt, run.options), proposal.approval_kind, proposal.text):
        return "grant"
    return None
