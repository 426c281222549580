"""Ends a run, and does everything that follows from that in the same transaction."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from tareas.operations.approvals import rechecks
from tareas.operations.approvals.kinds import kind_of
from tareas.operations.context import Context
from tareas.operations.definitions import pausing, run_limit
from tareas.operations.notices import alert_policy, notices
from tareas.operations.runs import following, kept_outputs
from tareas.store.approvals import approvals, grants
from tareas.store.engine.database import Transaction
from tareas.store.ledger import daily_totals
from tareas.store.runs import backlog, runs, snapshots, steps
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import config_tasks, removed_tasks, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.text import counted, short

_DELETED = "The task was deleted."


@dataclass(frozen=True)
class Ending:
    status: Literal["succeeded", "failed", "cancelled", "skipped"]
    reason: str | None = None
    output: str | None = None
    quiet: bool = False
    note: str | None = None
    cause: alert_policy.Cause | None = None
    # Told to whoever answers one of its requests too late.
    why_withdrawn: str | None = None

    def remarking(self, *remarks: str | None) -> Self:
        # A failure's reason can end in a command, so remarks go on lines of their own.
        gap = " " if self.status == "succeeded" else "\n"
        return replace(self, reason=gap.join(filter(None, [self.reason, *remarks])) or None)


def finish(
    ctx: Context, tx: Transaction, task: StoredTask | None, run: StoredRun, ending: Ending
) -> StoredRun:
    """The caller holds the task's lock."""
    # A task that is only being tried has no later run.
    may_keep = task and not (run.trial and task.source == tasks.HIDDEN)
    run = _close(tx, run, _settled(tx, run, ending) if may_keep else ending)
    if run.trial:
        snapshots.drop(tx, run.id)
    elif task:
        beside_a_request = run.recheck or (run.options.overlap == "allow" and not run.manual)
        if ending.cause == "precheck" and beside_a_request:
            _withdraw_needless(ctx, tx, task, run)
        if run.status == "skipped" and not run.manual and run.options.max_runs:
            run_limit.give_back(tx, task, 1)
        alert_policy.record(ctx, tx, task, run, ending.cause, ending.note)
        if following.is_awaited(tx, run, ending.status):
            following.start_followers(ctx, tx, task, run)
    if task:
        _make_way(ctx, tx, task, run)
    return run


def _settled(tx: Transaction, run: StoredRun, ending: Ending, *, replaced: bool = False) -> Ending:
    found_nothing = ending.cause == "precheck"
    is_kept = kept_outputs.settle(tx, run, ending.status, replaced=replaced, found_nothing=found_nothing)
    return ending.remarking(kept_outputs.KEPT) if is_kept else ending


def _withdraw_needless(ctx: Context, tx: Transaction, task: StoredTask, slot: StoredRun) -> None:
    why = f"the precheck of run {short(slot.id)} found nothing left to do"
    for run in rechecks.waiting_on_same_finding(tx, slot):
        if rechecks.holds_items(tx, run):
            continue
        ending = Ending("cancelled", f"Its request was withdrawn, since {why}.", why_withdrawn=why)
        ctx.audit(tx, "withdrawn", task.id, task.name, why, run.id)
        ended = make_way_for_another(ctx, tx, task, run, ending)
        if done := sum(bool(step.permit and step.number) for step in steps.of_run(tx, run.id)):
            # It may have stopped halfway through a repair.
            lead = f"The run had already taken {counted(done, 'step')}. See: tareas log {short(run.id)}"
            notices.about_run(ctx, tx, task, ended, "info", "request withdrawn", lead)
        elif rechecks.may_keep_marks(run):
            lead = "If the precheck marks things as seen, this run's work may still be needed."
            notices.about_run(ctx, tx, task, ended, "info", "request withdrawn", lead)


def make_way_for_another(
    ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, ending: Ending
) -> StoredRun:
    """Like `finish`, but it leaves releasing a held run, or removing a one-shot, to the other run's end."""
    run = _close(tx, run, _settled(tx, run, ending, replaced=True))
    alert_policy.record(ctx, tx, task, run, None, None)
    return run


def _close(tx: Transaction, run: StoredRun, ending: Ending) -> StoredRun:
    ended = runs.move(tx, run, ending.status, reason=ending.reason, output=ending.output, quiet=ending.quiet)
    if run.status == "running" and ending.status in ("cancelled", "failed"):
        steps.interrupt(tx, run.id)
    # Asking for approval ends an attempt, so a run that is still on its first has no requests to cancel.
    if run.attempt > (1 if run.status == "running" else 0):
        for approval in approvals.pending_of_run(tx, run.id):
            approvals.close(tx, approval, "cancelled", why_withdrawn=ending.why_withdrawn)
        for approval in approvals.approved_and_not_begun(tx, run.task_id, run.id):
            # Changes have no step. Unless the run is cancelled, their diff records what became of them.
            if ending.status == "cancelled" or not kind_of(approval).text_is_summary:
                why = ending.why_withdrawn or "its run ended without using it"
                approvals.withdraw_approved(tx, approval, why)
    if not run.trial:
        daily_totals.add(tx, run.task_id, earlier_task_id=None, **{ending.status: 1})
    return ended


def _make_way(ctx: Context, tx: Transaction, task: StoredTask, ended: StoredRun) -> None:
    """Release the next run that was held behind this one, or remove a one-shot that is done."""
    had_its_run = task.oneshot and task.coming_run_at is None
    if had_its_run and (not ended.trial or task.source == tasks.HIDDEN) and not backlog.first(tx, task.id):
        if task.config_path:
            config_tasks.mark_finished(tx, task.name, task.schedule)
        remove_task(ctx, tx, task, "its one run has ended", finished=True)
    elif backlog.has_others(tx, ended.id):
        pausing.release_next(tx, task)


def remove_task(
    ctx: Context,
    tx: Transaction,
    task: StoredTask,
    why: str | None = None,
    *,
    finished: bool = False,
    keep_grants: bool = False,
) -> None:
    """It can be brought back for as long as history is kept, and with `keep_grants` so can its grants."""
    ending = Ending("cancelled", _DELETED)
    for run in backlog.needing_care(tx, task.id):
        ended = _close(tx, run, ending)
        if ended.message:
            notices.answer_to_message(ctx, tx, task, ended)
    approvals.withdraw_all(tx, task.id)
    for approval in approvals.approved_and_not_begun(tx, task.id):
        approvals.withdraw_approved(tx, approval, "its task was removed first")
    if cancelled := backlog.cancel_the_rest(tx, task.id, _DELETED):
        daily_totals.add(tx, task.id, cancelled=cancelled)
    if task.source == tasks.HIDDEN:
        grants.remove_all(tx, task.id)
        tasks.remove(tx, task.id)
    else:
        removed_tasks.put_away(tx, task.id, finished=finished, with_grants=keep_grants)
        ctx.audit(tx, "removed", task.id, task.name, why)
