"""Explains what a task did, or did not do, at a moment."""

from datetime import datetime, timedelta
from typing import Literal

from tareas.operations import tasks as task_operations
from tareas.operations.context import Context
from tareas.operations.definitions import task_warnings
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.definitions.timing import (
    MOST_RUNS_COUNTED,
    coming_runs,
    duration,
    jitter_of,
    runs_left,
    schedule_of,
)
from tareas.records import Record, Run
from tareas.records.causes import how_started, why_untrusted
from tareas.schedules import OnCalendar, Schedule, format_duration, parse_moment, zone_named
from tareas.store.engine.database import Transaction
from tareas.store.ledger import audit
from tareas.store.runs import files, history, runs
from tareas.store.runs.runs import StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas.text import short
from tareas.text.times import moment

Verdict = Literal[
    "ran",
    "late",
    "folded",
    "skipped",
    "paused",
    "not_created",
    "not_scheduled",
    "scheduled",
    "overdue",
    "unknown",
]
_Finding = tuple[Verdict, str, StoredRun | None]
_Reason = tuple[Verdict, str]


class Explanation(Record):
    task_id: str
    at: datetime
    verdict: Verdict
    explanation: str
    run: Run | None


def why(ctx: Context, reference: str, at: str | None = None) -> Explanation:
    """Without `at`, explain the task's latest slot or a newer extra run; before either, its first slot."""
    with ctx.db.read() as tx:
        task_id = task_operations.id_in_history(ctx, tx, reference)
        task = tasks.get(tx, task_id)
        latest = history.latest(tx, task_id, 1)
        last = runs.get(tx, latest[0].id) if latest else None
        source = task or last
        zone = source.timezone if source else ctx.settings.timezone
        schedule = schedule_of(task) if task else None
        slot = _latest_slot(schedule, tx.now) if schedule else None
        if slot and task and slot < task.created_at:
            slot = None
        if not at and last and last.manual and (slot is None or slot <= last.due_at):
            instant, (verdict, text, run) = last.due_at, _extra_run(tx, last)
        else:
            if at:
                instant = parse_moment(at, zone_named(zone), tx.now)
            elif task:
                instant = slot or (schedule.next_after(tx.now) if schedule else None) or tx.now
            else:
                instant = latest[0].due_at if latest else tx.now
            verdict, text, run = _Moment(ctx, tx, task_id, task, zone, instant).explain()
        shown = files.added_to(tx, [run.public()])[0] if run else None
        return Explanation(task_id=task_id, at=instant, verdict=verdict, explanation=text, run=shown)


def _latest_slot(schedule: Schedule, now: datetime) -> datetime | None:
    """One that the calendar left out counts too, since that is the one to ask about."""
    slot = schedule.last_until(now)
    if isinstance(schedule, OnCalendar) and (left_out := schedule.plain.last_until(now)):
        return max(slot or left_out, left_out) if schedule.why_not(left_out) else slot
    return slot


class _Moment:
    def __init__(
        self, ctx: Context, tx: Transaction, task_id: str, task: StoredTask | None, zone: str, at: datetime
    ) -> None:
        self.ctx, self.tx, self.task_id, self.task, self.zone = ctx, tx, task_id, task, zone
        # "9:00" means that whole minute.
        self.start = at.replace(microsecond=0)
        self.end = self.start + timedelta(seconds=1 if at.second else 60)
        self.offset = jitter_of(task_id, task.options.jitter) if task else timedelta(0)
        self.schedule = schedule_of(task) if task else None
        slot = self.schedule.next_after(self.start - timedelta(microseconds=1)) if self.schedule else None
        self.slot = slot if slot and slot < self.end else None

    def explain(self) -> _Finding:
        return self._by_runs() or (*(self._by_task_history() or self._by_schedule()), None)

    def _when(self, instant: datetime) -> str:
        return moment(instant, self.zone)

    def _by_runs(self) -> _Finding | None:
        for shift in dict.fromkeys((self.offset, timedelta(0))):
            run = history.covering(self.tx, self.task_id, self.start + shift, self.end + shift)
            if run and run.due_at < self.end + shift:
                return self._own_run(run)
            if run and (self.slot or not self.task):
                outcome = f"run {short(run.id)}, due {self._when(run.due_at)}, which {_fate(self.tx, run)}"
                return (
                    "folded",
                    f"No beat was firing then. The slot was folded into one catch-up: {outcome}",
                    run,
                )
        if not self.slot and (run := history.manual_between(self.tx, self.task_id, self.start, self.end)):
            return _extra_run(self.tx, run)
        return None

    def _own_run(self, run: StoredRun) -> _Finding:
        if run.status == "skipped":
            return "skipped", f"It was skipped. {run.reason}", run
        if run.late:
            delay = timedelta(
                seconds=round(((run.started_at or run.created_at) - run.due_at).total_seconds())
            )
            return (
                "late",
                f"It fired {format_duration(delay)} late: run {short(run.id)} {_fate(self.tx, run)}",
                run,
            )
        ran = f"It ran at {self._when(run.started_at)}" if run.started_at else "It fired on time"
        return "ran", f"{ran}: run {short(run.id)} {_fate(self.tx, run)}", run

    def _by_task_history(self) -> _Reason | None:
        task, at = self.task, self.slot or self.start
        change = audit.latest(
            self.tx, self.task_id, ("created", "paused", "resumed", "removed", "undeleted"), at
        )
        if task and task.created_at >= (self.slot or self.end):
            return "not_created", f"The task did not exist yet: it was created {self._when(task.created_at)}."
        if not task and not change:
            return "not_created", "The task did not exist yet."
        if change and change.action == "removed":
            return "not_scheduled", f"The task had been removed, {self._when(change.at)}."
        if change and change.action == "paused":
            return "paused", f"The task was paused {self._when(change.at)}, by {change.actor}."
        if task and task.paused_at and task.paused_at <= at:
            return "paused", f"The task has been paused since {self._when(task.paused_at)}."
        return None

    def _by_schedule(self) -> _Reason:
        task, slot, now = self.task, self.slot, self.tx.now
        if self.end < now - duration(kept := self.ctx.settings.scheduler.history):
            return "unknown", f"History is kept for {kept}, and that is longer ago."
        if not (task and self.schedule):
            return "not_scheduled", "It was not scheduled then."
        if self.schedule.manual and self.end > task.anchored_at:
            return "not_scheduled", "Its schedule is manual, and nothing started it then."
        if self.end <= task.anchored_at:
            changed = f"The schedule was changed {self._when(task.anchored_at)}"
            return "not_scheduled", f"No run was due then. {changed}."
        if slot is None:
            following = self.schedule.next_after(self.start)
            after = f" The following slot is {self._when(following)}." if following else ""
            left_out = self.schedule.why_not(self.start) if isinstance(self.schedule, OnCalendar) else None
            cause = left_out or f"It is not scheduled then: {self.schedule.description}."
            return "not_scheduled", cause + after
        due = slot + self.offset
        if task.oneshot and due != task.next_run_at:
            return "not_scheduled", "It is a one-shot, and this is not its slot."
        if due > now and (left := runs_left(task)) and left <= MOST_RUNS_COUNTED:
            last = max(coming_runs(task), default=due)
            if last < due:
                return "not_scheduled", f"It reaches max_runs {self._when(last)}, unless runs are skipped."
        if due > now:
            return "scheduled", f"It is scheduled, and will fire {self._when(due)}."
        if task.next_run_at and task.next_run_at <= due:
            if obstacle := task.obstacle or Refusals(self.ctx, self.tx).obstacle(task):
                return "overdue", f"It is due, but has not fired. {obstacle}"
            cause = (
                "no beat is running"
                if self.ctx.settings.scheduler.enabled
                else "[scheduler] enabled is false"
            )
            return "overdue", f"It is due and has not fired: {cause}. It catches up when that changes."
        return "unknown", "No run was made: the task was paused or changed before a beat fired that slot."


def _extra_run(tx: Transaction, run: StoredRun) -> _Finding:
    verdict: Verdict = "skipped" if run.status == "skipped" else "ran"
    started = f"It was started {how_started(run.public())}: run {short(run.id)} {_fate(tx, run)}"
    return verdict, " ".join(filter(None, [started, why_untrusted(run.public())])), run


def _fate(tx: Transaction, run: StoredRun) -> str:
    if run.status == "waiting":
        return "is waiting for approval. Answer with `tareas review`."
    verb = {"succeeded": "", "failed": "", "cancelled": "was ", "skipped": "was "}.get(run.status, "is ")
    return " ".join(filter(None, [f"{verb}{run.status}.", run.reason, *task_warnings.about_run(tx, run)]))
