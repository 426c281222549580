"""An agent's requests about a task. They belong to no run, and any edit of the task withdraws them."""

from tareas.errors import ConflictError
from tareas.operations.approvals.kinds.kind import APPROVE, DENY, Choice, Kind
from tareas.operations.context import Context
from tareas.operations.definitions import definitions, pausing
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.permissions import Permission
from tareas.operations.runs.starting import Origin, start_extra
from tareas.store.engine.database import Transaction
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.task.agent_rules import Proposal
from tareas.task.definition import define


class AboutTask(Kind):
    unanswered, shows_sandbox = "Nothing was allowed.", True

    def choices(self) -> list[Choice]:
        return [APPROVE, DENY]


class Rules(AboutTask, name="rules"):
    asks, heading = "asks for the rules, hosts and paths in", "asks for rules, hosts or paths"
    effect = "Exactly this task will have the rules, hosts and paths above."
    approved = "Approved. {task} now has these rules, hosts and paths."
    denied = "Denied. {task} goes without them."
    expiry = "Nobody answered its request for rules, hosts or paths, so they do not hold."
    meanwhile = "Its rules do not hold"
    for_agent = (
        "A person has been asked to approve the task's rules, hosts and paths, which hold once they do."
    )
    permission = Permission.TRUST

    def apply(self, ctx: Context, tx: Transaction, task: StoredTask, proposal: Proposal) -> None:
        options = dict(proposal)
        newly_trusted = options.pop("trusted", False)
        trusted = newly_trusted or task.trusted
        Refusals(ctx, tx).check(define(task.definition().written() | options | {"trusted": trusted}), task)
        if options:
            if task.obstacle:
                raise ConflictError(task.obstacle)
            definitions.redefine(
                ctx, tx, task, task.definition().model_copy(update=options), drop_grants=False
            )
        # Clear the task's memory: the approver was not shown it, and it could hold instructions.
        tasks.change(tx, task.id, trusted=trusted, note=None, last_result=None, last_result_at=None)
        if newly_trusted:
            ctx.audit(tx, "trusted", task.id, task.name)


class Trust(Rules, name="trust"):
    asks, heading = "asks to be trusted as", "asks to be trusted"
    effect = "Exactly this task will run any command without asking."
    warning = "A trusted task runs any command without asking."
    approved, denied = "Approved. {task} is now trusted.", "Denied. {task} stays untrusted."
    expiry = "Nobody answered its request to be trusted. It stays untrusted, so each command needs approval."
    meanwhile = "It stays untrusted"
    for_agent = (
        "The task is stored untrusted. A person has been asked to trust it; until they do, "
        "each of its commands waits for approval."
    )

    def choices(self) -> list[Choice]:
        return [APPROVE._replace(on_page="Trust"), DENY]


class Resume(AboutTask, name="resume"):
    heading = "is paused, and an agent asks to resume it"
    asks, effect = f"{heading} as", "Exactly this task will be resumed."
    approved, denied = "Approved. {task} is resumed.", "Denied. {task} stays paused."
    expiry = "Nobody answered an agent's request to resume it, so it stays paused."

    def apply(self, ctx: Context, tx: Transaction, task: StoredTask, proposal: Proposal) -> None:
        pausing.resume(ctx, tx, task)


class RunOnce(AboutTask, name="run"):
    heading = "is paused, and an agent asks to run it"
    asks, effect = f"{heading} once as", "Exactly this task will run once, and stay paused."
    approved, denied = "Approved. {task} runs once, and stays paused.", "Denied. {task} is not run."
    expiry = "Nobody answered an agent's request to run it, so it stays paused."

    def apply(self, ctx: Context, tx: Transaction, task: StoredTask, proposal: Proposal) -> None:
        start_extra(ctx, tx, task, Origin(**proposal))
