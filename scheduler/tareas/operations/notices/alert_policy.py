"""What a finished run changes about its task: its memory, its failures, and who hears of it."""

from datetime import datetime, timedelta
from typing import Any, Literal

from tareas.operations.context import Context
from tareas.operations.definitions import pausing
from tareas.operations.definitions.definitions import overdue_at
from tareas.operations.notices import notices
from tareas.records import FieldChange
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit, daily_totals
from tareas.store.runs import snapshots, steps
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import chains, tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.text import clip, counted, short

# Why a run ended, where that changes who is told. "agent" is a failure that the agent itself reported.
Cause = Literal["precheck", "agent", "expiry", "unanswered", "task budget", "installation budget", "too late"]

_EXPIRED = {"expiry": "approval expired", "unanswered": "question expired"}

MEMORY_LIMIT = 4000
NOTE_EDITED = "note edited"
REMINDER_GAP = timedelta(days=1)


def record(
    ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, cause: Cause | None, note: str | None
) -> None:
    if run.options.only_if_changed and run.attempt and not run.message:
        _move_baseline(tx, task, run)
    if run.message:
        _keep_note(ctx, tx, task, run, note)
        notices.answer_to_message(ctx, tx, task, run)
    elif cause in ("task budget", "installation budget"):
        # The installation's budget gets one notice, not one per task. A one-shot always gets its own, since
        # it is about to be removed.
        if (cause == "task budget" and daily_totals.first_budget_notice(tx, task.id)) or task.oneshot:
            notices.about_run(ctx, tx, task, run, "failure", "daily budget spent")
    elif cause == "too late":
        notices.about_run(ctx, tx, task, run, "warning", "skipped")
    elif run.status == "failed":
        _failed(ctx, tx, task, run, cause)
    elif run.status == "succeeded" or (cause == "precheck" and not task.failed_past_precheck):
        _healthy(ctx, tx, task, run, note)


def _is_remembered(tx: Transaction, task: StoredTask, run: StoredRun) -> bool:
    """Whether the run may update its task's note, last result and baseline.

    An untrusted run of a trusted task may not. It could leave instructions for the trusted runs, or hide a
    change from them.
    """
    if task.trusted:
        return run.trusted
    # Untrusted input that is remembered could reach a trusted follower through the task's next result.
    return run.vouched or not (task.by_people and chains.leads_to_trust(tx, task.id))


def _move_baseline(tx: Transaction, task: StoredTask, run: StoredRun) -> None:
    watches_the_same = task.options.only_if_changed and task.options.precheck == run.options.precheck
    if run.status == "succeeded" and watches_the_same and _is_remembered(tx, task, run):
        snapshots.make_baseline(tx, run)
    else:
        snapshots.drop(tx, run.id)


def _healthy(ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, note: str | None) -> None:
    options = task.options
    changes: dict[str, Any] = {"failures": 0, "alerted_at": None, "failed_past_precheck": False}
    changes["overdue_at"] = overdue_at(options.expect_success_every, tx.now)
    reported = run.status == "succeeded" and not run.quiet
    if run.status == "succeeded":
        changes |= {"last_success_at": tx.now, "last_success_run_id": run.id}
    remembered = run.from_webhook or _is_remembered(tx, task, run)
    result_column = "webhook_result" if run.from_webhook else "last_result"
    if reported and remembered:
        changes |= {result_column: clip(run.output or "", MEMORY_LIMIT), f"{result_column}_at": tx.now}
    tasks.change(tx, task.id, **changes)
    _keep_note(ctx, tx, task, run, note)

    if task.alerted_at:
        lead = "The task is working again." if run.status == "succeeded" else "The trouble is over."
        notices.about_run(ctx, tx, task, run, "success", "recovered", lead)
    elif reported and options.notify_on == "always":
        notices.about_run(ctx, tx, task, run, "success", "")


def _keep_note(ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, note: str | None) -> None:
    if note is None or run.status != "succeeded" or not (run.from_webhook or _is_remembered(tx, task, run)):
        return
    # The run wrote this without having read what a person has put in the note since.
    if run.started_at and audit.has_happened(tx, task.id, NOTE_EDITED, run.started_at):
        return
    column, old = ("webhook_note", task.webhook_note) if run.from_webhook else ("note", task.note)
    tasks.change(tx, task.id, **{column: note})
    if run.message:
        event = ctx.event(tx, NOTE_EDITED, task.id, task.name, None, run.id)
        change = FieldChange(field=column, old=old, new=note)
        audit.add(tx, [event.model_copy(update={"actor": run.sender, "door": "reply", "changes": (change,)})])


def _failed(ctx: Context, tx: Transaction, task: StoredTask, run: StoredRun, cause: Cause | None) -> None:
    expired = _EXPIRED.get(cause or "")
    failures, limit = task.failures + 1, task.options.pause_after_failures
    streak = f"{counted(failures, 'failure')} in a row."
    changes = {"failures": failures, "failed_past_precheck": _failed_past_precheck(tx, task, run, cause)}
    if task.oneshot and task.coming_run_at is None:
        news, lead = expired or "failed", f"It was to run once. Try again with: tareas retry {short(run.id)}"
    elif limit and failures >= limit and task.status == "active":
        pausing.pause(ctx, tx, task, streak)
        news, lead = "paused", f"{streak} Start it again with: tareas resume {short(task.id)}"
    elif expired:
        news, lead = expired, ""
    elif failures == 1:
        news, lead = "failed", ""
    elif task.alerted_at is None or tx.now - task.alerted_at >= REMINDER_GAP:
        news, lead = "still failing", streak
    else:
        tasks.change(tx, task.id, **changes)
        return
    # Every expiry is announced, so leave `alerted_at` alone. Setting it would hold back the alert for a real
    # failure.
    kept = expired or was_told_overdue(task.alerted_at, task.overdue_at)
    tasks.change(tx, task.id, **changes, alerted_at=task.alerted_at if kept else tx.now)
    notices.about_run(ctx, tx, task, run, "failure", news, lead)


def _failed_past_precheck(tx: Transaction, task: StoredTask, run: StoredRun, cause: Cause | None) -> bool:
    """Whether the fault lies after the precheck, so that a later skip would not show it to be fixed."""
    if not run.options.precheck:
        return True
    # The agent itself works, and reported the problem that the precheck found. A skip shows that the problem
    # is gone.
    if cause == "agent":
        return False
    passed = any(step.kind == "precheck" and step.exit_code == 0 for step in steps.of_run(tx, run.id))
    return passed or task.failed_past_precheck


def was_told_overdue(alerted_at: datetime | None, deadline: datetime | None) -> bool:
    """Whether the overdue alert has been sent.

    Sending it sets `overdue_at` to exactly REMINDER_GAP after `alerted_at`, and nothing else records it.
    """
    return alerted_at is not None and deadline == alerted_at + REMINDER_GAP


def alert_if_overdue(ctx: Context, task_id: str) -> None:
    with ctx.db.write() as tx:
        task = tasks.lock(tx, task_id)
        if task and task.ended:
            tasks.change(tx, task.id, overdue_at=None)
        elif task and task.overdue_at and task.overdue_at <= tx.now:
            tasks.change(tx, task.id, overdue_at=tx.now + REMINDER_GAP, alerted_at=tx.now)
            notices.overdue(ctx, tx, task)
