"""The one check that every command and tool call passes, whoever proposed it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from tareas.operations.approvals import approval_requests, denials
from tareas.operations.approvals.approval_requests import Request
from tareas.operations.approvals.permits import Action, Permits, Ruling
from tareas.operations.context import Actor
from tareas.operations.permissions import Role
from tareas.operations.runs import kept_outputs
from tareas.operations.runs.endings import Ending
from tareas.records import Approval, Diff, Step, StepKind
from tareas.rules.looking import only_looks
from tareas.rules.pushes import lone_push
from tareas.store.approvals import approvals
from tareas.store.deliveries.deliveries import Address
from tareas.store.engine.database import Transaction
from tareas.store.runs import steps
from tareas.store.runs.runs import StoredRun
from tareas.store.schema.columns import UNSTORABLE
from tareas.store.tasks.tasks import StoredTask
from tareas.task import hosts
from tareas.text import short
from tareas.text.masking import HIDDEN, Mask
from tareas_workers.runs.attempt import Attempt, StepKey, new_step
from tareas_workers.runs.early_exits import Ended, Parked, failed

# The most requests that a person is shown at once.
_LARGEST_BATCH = 20
_KEPT_ASKS = "A run with kept precheck output asks before it first acts."
_WITHDRAWN = "It was withdrawn, since a person denied an earlier call of the same reply."


@dataclass(frozen=True)
class Proposal:
    place: StepKey
    kind: StepKind
    action: Action
    reason: str | None = None
    workdir: str | None = None
    # What it would change or push. An approval then covers only that.
    diff: Diff | None = None
    # For the person who is asked.
    remark: str | None = None
    refusal: str | None = None
    # It may be sent again after an interruption, since that cannot do anything twice.
    is_repeatable: bool = False

    def request(self, ruling: Ruling) -> Request:
        ruling = replace(ruling, why=" ".join(filter(None, [ruling.why, self.remark])) or None)
        return Request(*self.place, self.action, ruling, self.reason, self.workdir, self.diff)


def actor_of(run: StoredRun) -> Actor:
    """A run that a message started can do no more than its sender."""
    role = cast(Role, run.sender_role or "admin")
    if run.scheduling:
        return Actor(
            f"agent of {run.sender}", "chat", role, agent=True, run_id=run.id, chat=Address.load(run.chat)
        )
    return Actor(
        f"run {short(run.id)}", "run", role, agent=True, owner=run.owner, task_id=run.task_id, run_id=run.id
    )


def admit(attempt: Attempt, proposal: Proposal, mask: Mask, later: Sequence[Proposal] = ()) -> Step:
    """Journal the proposal as started, denied or refused, or park the run. Only a started one may run.

    `later` are the reply's other calls. If this one asks, so do those of them that would have to.
    """
    attempt.before_a_step()
    if refusal := _refusal(attempt, proposal, mask) or proposal.refusal:
        return attempt.record(proposal.place, proposal.kind, "refused", mask(proposal.action.text), refusal)
    step = attempt.journal(proposal.place, partial(_decide, attempt, proposal, later, mask))
    if step is None:
        raise Parked
    return step


def _refusal(attempt: Attempt, proposal: Proposal, mask: Mask) -> str | None:
    text = proposal.action.text
    # The database would store other characters, and a person would approve other text than runs.
    if UNSTORABLE.search(text):
        return "It holds a NUL character or bytes that are not text."
    if HIDDEN in text:
        return f"It holds {HIDDEN}, which stands for a secret. Use the secret's variable instead."
    interrupted = [step.text.split() for step in attempt.steps.values() if step.status == "interrupted"]
    if interrupted and not proposal.is_repeatable and mask(text).split() in interrupted:
        return "It was interrupted earlier in this run and may have taken effect, so it is not run again."
    return None


def _decide(
    attempt: Attempt,
    proposal: Proposal,
    later: Sequence[Proposal],
    mask: Mask,
    tx: Transaction,
    task: StoredTask,
    run: StoredRun,
) -> Step | None:
    action, permits = proposal.action, Permits(tx, task, run)
    step = partial(
        new_step, tx.now, proposal.place, proposal.kind, text=mask(action.text), reason=proposal.reason
    )
    # Asking parks a run, so its first attempt cannot have an approval yet.
    approval = approvals.at(tx, run.id, *proposal.place) if run.attempt > 1 else None
    if approval and approval.status == "denied":
        decided = step("denied", output=approval.denial and mask(approval.denial))
    elif _follows_a_denial(attempt, proposal.place, approval):
        decided = step("refused", output=_WITHDRAWN)
    elif any(s.number == proposal.place.number and s.kind == "question" for s in attempt.steps.values()):
        decided = step("refused", output="It came with a question. Send it again if the answer calls for it.")
    elif approval and approval.status != "pending":
        _check_approved(run, approval, proposal)
        decided = step(
            "started",
            permit="approval",
            outside_sandbox=approval.outside_sandbox,
            read_only=approval.read_only,
        )
        if approval.kind == "question":
            decided = step("done", output=mask(approval.answer or ""))
    elif (ruling := _with_caution(attempt, proposal, permits.ruling_on(action))).permit or ruling.refusal:
        if approval:
            approvals.close(tx, approval, "cancelled")
        permits.count_use(action, ruling)
        decided = step("started", permit=ruling.permit, rules=ruling.rules, read_only=ruling.read_only)
        if ruling.refusal:
            unreached = (hosts.entry_for(*action.reaches),) if action.reaches else ()
            decided = step("refused", output=ruling.refusal, hosts_refused=unreached)
    elif run.recheck:
        raise Ended(Ending("skipped", "Its precheck was not run again, since that would need approval."))
    elif denial := denials.in_force(tx, run, action):
        if approval:
            approvals.close(tx, approval, "cancelled", why_withdrawn="the same was denied for a time")
        decided = step("denied", output=mask(denial))
    else:
        requests = [proposal.request(ruling)]
        for other in later:
            verdict = permits.ruling_on(other.action)
            if not (verdict.permit or verdict.refusal or _refusal(attempt, other, mask)):
                # A push's commits may not be made yet, so it is asked about when its turn comes.
                if lone_push(other.action.text) or denials.in_force(tx, run, other.action):
                    break
                requests.append(other.request(verdict))
        ctx = attempt.ctx.acting_as(actor_of(run))
        batch = requests[: 1 if approval else _LARGEST_BATCH]
        reply = attempt.steps.get(StepKey(proposal.place.number, 0))
        words = mask(reply.text) if reply and reply.kind == "reply" else ""
        approval_requests.ask_for_run(ctx, tx, task, run, batch, _last_command(attempt), words)
        return None
    steps.add(tx, run, decided)
    return decided


def _with_caution(attempt: Attempt, proposal: Proposal, ruling: Ruling) -> Ruling:
    """A kept output may be stale or already dealt with, so a person approves the first act of its run."""
    action, journal = proposal.action, attempt.steps.values()
    if not (ruling.permit and any(map(kept_outputs.is_handed_on, journal))):
        return ruling
    reads = ruling.read_only or action.as_command or (action.kind == "tool" and action.reaches)
    looks = reads or proposal.kind == "verify" or (action.kind == "command" and only_looks(action.text))
    approved = any(
        step.number and step.permit == "approval" and not only_looks(step.text) for step in journal
    )
    return ruling if looks or approved else Ruling(why=_KEPT_ASKS, once_only=True)


def _follows_a_denial(attempt: Attempt, place: StepKey, approval: Approval | None) -> bool:
    denials = [s for s in attempt.steps.values() if s.number == place.number and s.status == "denied"]
    # In a run that the first release parked, a request can be newer than the denial. Its answer then counts.
    return any(approval is None or approval.created_at < step.started_at for step in denials)


def _check_approved(run: StoredRun, approval: Approval, proposal: Proposal) -> None:
    action = proposal.action
    about_to_run = action.kind, action.text, proposal.diff and proposal.diff.digest
    if approval.status == "expired":
        raise failed(approval_requests.expiry_reason(run, approval), cause="expiry")
    if approval.status != "approved" or (approval.kind, approval.command, approval.digest) != about_to_run:
        raise failed(f"Approval {short(approval.id)} does not cover what was about to run, so it did not.")
    if approval.read_only and approval.read_only_paths != action.read_only_paths:
        cause = "its paths now lead elsewhere" if action.read_only_paths else "its worker has no sandbox"
        raise failed(f"A command was approved read-only, but {cause}, so it did not run.")


def _last_command(attempt: Attempt) -> Step | None:
    ran = (attempt.steps[place] for place in sorted(attempt.steps, reverse=True))
    return next((step for step in ran if step.permit and step.kind != "tool"), None)
