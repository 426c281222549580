"""`writes`: what becomes of a run's view once its work has succeeded."""

from typing import NamedTuple

from tareas.errors import InputError
from tareas.operations.approvals import changes
from tareas.operations.runs import endings
from tareas.operations.runs.endings import Ending
from tareas.records import Approval
from tareas.store.engine.database import Transaction
from tareas.store.runs.runs import RunTakenError, StoredRun
from tareas.store.tasks.tasks import StoredTask
from tareas.task.engines import engine_of
from tareas.text import clip, counted, short
from tareas.text.masking import Mask
from tareas_workers.effects import gate
from tareas_workers.effects.commands import Commands
from tareas_workers.runs.attempt import Attempt, StepKey
from tareas_workers.runs.early_exits import Parked, failed
from tareas_workers.workspace.view import settling
from tareas_workers.workspace.view.apply import Apply
from tareas_workers.workspace.view.change import Change, read_change
from tareas_workers.workspace.view.errors import ViewError
from tareas_workers.workspace.view.view import View
from tareas_workers.workspace.workspace import note_folder


class _Accepted(NamedTuple):
    view: View
    change: Change
    mask: Mask


class Writes:
    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._accepted: _Accepted | None = None

    def judge(self, commands: Commands, ending: Ending, key: StepKey) -> Ending | str:
        """Parks the run for a review, if it needs one. A text is a person's reason for sending it back."""
        attempt, view = self._attempt, commands.workspace.view
        if view is None or attempt.options.writes == "none":
            return ending
        attempt.save_reply()
        approval = attempt.read(lambda tx: changes.decision(tx, attempt.run, *key))
        if approval and approval.status == "denied":
            return self._denied(commands, ending, approval)
        change = self._change(commands, view, ending, key)
        if change.is_empty:
            return ending.remarking(*change.remarks)
        if attempt.run.trial:
            # A watcher keeps what it has seen in its folder, so applying would use that up.
            attempt.write(
                lambda tx, _, run: changes.record(tx, run, change.diff, "not_applied", change.problem)
            )
            return ending.remarking("A trial's changes are not applied.", *change.remarks)
        if change.problem:
            return self._not_applied(change, ending, change.problem)
        if attempt.options.writes == "review":
            if approval is None or approval.status == "pending":
                return self._ask(commands, change, ending, key)
            if approval.status != "approved" or approval.digest != change.diff.digest:
                return self._not_applied(change, ending, f"Approval {short(approval.id)} does not cover it.")
        elif any(step.status == "interrupted" and step.kind != "tool" for step in attempt.steps.values()):
            # A watcher's command may have noted items as seen that the agent never got to read.
            return self._not_applied(
                change, ending, "A command was interrupted, so its work may be half done."
            )
        self._accepted = _Accepted(view, change, commands.mask)
        return ending

    def finish(self, ending: Ending) -> Ending:
        """Stores the run's end. The change stays in the folder if, and only if, that is a success."""
        attempt = self._attempt
        if self._accepted and ending.status == "succeeded":
            with settling.turn_to_apply(attempt.ctx):
                ending = self._apply(*self._accepted, ending)
            if ending.status == "succeeded":
                return ending
        note_folder(attempt)
        attempt.finish(ending)
        return ending

    def _apply(self, view: View, change: Change, mask: Mask, ending: Ending) -> Ending:
        attempt, apply = self._attempt, Apply(view)
        # It may have been cancelled while it waited for its turn.
        attempt.write(lambda *_: None)
        try:
            apply.put_in(change)
        except (ViewError, OSError) as error:
            undone = settling.end(apply, keep=False)
            return self._not_applied(change, ending, mask(_cause(error)), undone=undone)
        ending = ending.remarking(_applied(change), *change.remarks)

        def succeed(tx: Transaction, task: StoredTask, run: StoredRun) -> None:
            changes.record(tx, run, change.diff, "applied")
            endings.finish(attempt.ctx, tx, task, run, ending)

        try:
            note_folder(attempt)
            attempt.write(succeed)
        except RunTakenError:
            # The commit that ended the run may be ours, with its answer lost.
            settling.settle_one(attempt.ctx, view.store)
            raise
        settling.end(apply, keep=True)
        return ending

    def _change(self, commands: Commands, view: View, ending: Ending, key: StepKey) -> Change:
        """Read once and kept, so that what is applied after a wait or a crash is what was asked about."""
        attempt, file = self._attempt, view.store / f"change-{key.number}-{key.position}.json"
        try:
            if not file.exists():
                settling.settle(attempt.ctx)
                branch, for_review = f"tareas/{short(attempt.run.id)}", attempt.options.writes == "review"
                read_change(view, commands.mask, branch, for_review=for_review).save(file)
            return Change.load(file)
        except (ViewError, OSError) as error:
            cause = f"Nothing was applied, since the run's changes cannot be read. {_cause(error)}"
            raise failed(cause, ending.output) from None

    def _ask(self, commands: Commands, change: Change, ending: Ending, key: StepKey) -> Ending:
        ctx = self._attempt.ctx.acting_as(gate.actor_of(self._attempt.run))
        said = ending.output and clip(commands.mask(ending.output), 1000)
        reason = "\n".join(filter(None, [*change.remarks, said])) or None
        try:
            self._attempt.write(
                lambda tx, task, run: changes.ask(ctx, tx, task, run, *key, change.diff, reason)
            )
        except InputError as error:
            return self._not_applied(change, ending, str(error))
        raise Parked

    def _denied(self, commands: Commands, ending: Ending, approval: Approval) -> Ending | str:
        reason = approval.denial and commands.mask(approval.denial)
        if reason and engine_of(self._attempt.run.model).takes_replies:
            return reason
        denied = f"Its changes were denied by {approval.decided_by}, so nothing was applied."
        return Ending("failed", f"{denied} The reason: {reason}" if reason else denied, ending.output)

    def _not_applied(self, change: Change, ending: Ending, problem: str, *, undone: bool = True) -> Ending:
        self._attempt.write(lambda tx, _, run: changes.record(tx, run, change.diff, "not_applied", problem))
        what = (
            "Nothing was applied." if undone else "A part was applied, which a worker will undo when it can."
        )
        patch = f"`tareas diff {short(self._attempt.run.id)}` prints the patch."
        return Ending("failed", f"{what} {problem} {patch}", ending.output)


def _cause(error: ViewError | OSError) -> str:
    return str(error) if isinstance(error, ViewError) else f"{error}."


def _applied(change: Change) -> str:
    files = sum(not entry.is_folder for entry in change.entries)
    branches = change.diff.branch
    parts = [
        files and f"Applied its changes to {counted(files, 'file')}.",
        branches and f"Its work is on {branches}, in {counted(len(change.diff.commits), 'commit')}.",
    ]
    return " ".join(part for part in parts if part)
