"""What is wrong with a task, and why."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from typing import NamedTuple

from tareas.config import idle_guards
from tareas.operations.context import Context
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.definitions.task_warnings import DISABLED, NO_BEAT, Stoppage
from tareas.operations.definitions.timing import schedule_of
from tareas.operations.health import health
from tareas.operations.notices import alert_policy
from tareas.operations.transfer import after_restore
from tareas.records import Task, Trouble, TroubleKind
from tareas.store.engine.database import Transaction
from tareas.store.tasks import chains, config_tasks, task_states
from tareas.store.tasks.task_states import Spent, Troubled
from tareas.store.tasks.tasks import StoredTask
from tareas.store.upkeep import processes, restores
from tareas.task.definition import OPTIONS, Options
from tareas.task.engines import engine_of
from tareas.task.option_list import DEFAULT_QUEUE
from tareas.task.stored_options import DAMAGED, read_options
from tareas.text import counted, quoted
from tareas.text.money import dollars

# A beat may need a while for a burst. Without one, only a restart is worth waiting for.
_PATIENCE_WITH_BEAT = timedelta(minutes=1)
_PATIENCE_WITHOUT = timedelta(seconds=5)
_AFRESH = "Runs are skipped until midnight UTC."
_WHY_LATE = {"damaged": f"Its schedule {DAMAGED}", "disabled": DISABLED, "no_beat": NO_BEAT}


class _Needs(NamedTuple):
    """The options that can put a task in trouble. It is small, so that thousands can be cached."""

    readable: bool
    queue: str
    model: str | None
    tokens: int
    cost: float
    # Only the options that `Refusals` checks, so that most tasks share one object.
    guards: Options


@lru_cache(maxsize=20_000)
def _needs(options_json: str) -> _Needs:
    stored = read_options(options_json)
    options = stored.options
    budget = options.max_daily_tokens, options.max_daily_cost
    guards = options.model_dump_json(include={"queue", *idle_guards.OPTIONS}, exclude_unset=True)
    return _Needs(not stored.obstacle, options.queue, options.model, *budget, read_options(guards).options)


class Troubles:
    """Judges tasks at one moment: a few with their reasons, or all of them for a query."""

    def __init__(self, ctx: Context, tx: Transaction) -> None:
        self._ctx, self._tx = ctx, tx
        workers = [process for process in processes.everyone(tx) if process.role == "worker"]
        self._served = {queue for worker in workers for queue in worker.queues}
        self._default_model = next(
            filter(None, (worker.model for worker in workers)), ctx.settings.agent.model
        )
        self._refusals = Refusals(ctx, tx)
        self._all_spent = health.spent_budget(ctx, tx, workers)

    @cached_property
    def _beat(self) -> bool:
        return bool(processes.alive(self._tx, "beat"))

    @property
    def _late_before(self) -> datetime:
        return self._tx.now - (_PATIENCE_WITH_BEAT if self._beat else _PATIENCE_WITHOUT)

    def _unserved(self, needs: _Needs) -> bool:
        # With no worker at all, the installation is in trouble, and not each task on the default queue.
        return needs.queue not in self._served and (bool(self._served) or needs.queue != DEFAULT_QUEUE)

    def _spends(self, needs: _Needs) -> bool:
        return engine_of(needs.model or self._default_model).has_agent

    def _own_budget(self, spent: Spent) -> str | None:
        needs = _needs(spent.options_json)
        if not self._spends(needs):
            return None
        if spent.tokens >= needs.tokens:
            return f"{spent.tokens:,} tokens, and max_daily_tokens is {needs.tokens:,}"
        if spent.cost >= needs.cost:
            return f"{dollars(spent.cost)}, and max_daily_cost is ${needs.cost:g}"
        return None

    def _refused(self, in_use: Mapping[str, _Needs], trusted: bool) -> list[str]:
        return [text for text, needs in in_use.items() if self._refusals.faults(needs.guards, "", trusted)]

    def of_all(self, *, thorough: bool) -> Troubled:
        """Find the troubled tasks, for a listing.

        `thorough` is slower, and only the state "attention" needs it.
        """
        tx = self._tx
        alerted = task_states.alerted_with_deadline(tx)
        overdue = [task_id for task_id, *times in alerted if alert_policy.was_told_overdue(*times)]
        if not thorough:
            return Troubled(self._late_before, overdue)
        in_use = {options: _needs(options) for options in task_states.options_in_use(tx)}
        tokens, cost = OPTIONS["max_daily_tokens"].default, OPTIONS["max_daily_cost"].default
        lowered = [options for options, needs in in_use.items() if needs.tokens < tokens or needs.cost < cost]
        spent = [row.id for row in task_states.big_spenders(tx, lowered) if self._own_budget(row)]
        restored = [task.id for task in restores.waiting_tasks(tx)]
        refused = {trusted: self._refused(in_use, trusted) for trusted in (False, True)}
        held = [*config_tasks.held(tx)]
        held += [task.id for task in task_states.with_several_commands(tx) if self._refusals.obstacle(task)]
        return Troubled(
            self._late_before,
            overdue,
            trusted_options=refused[True],
            ids=spent
            + held
            + restored
            + task_states.queued_outside(tx, self._served)
            + chains.stranded_ids(tx),
            options=[options for options, needs in in_use.items() if not needs.readable] + refused[False],
            active_options=[
                options
                for options, needs in in_use.items()
                if self._unserved(needs) or (self._all_spent and self._spends(needs))
            ],
        )

    def public(self, found: Sequence[StoredTask]) -> list[Task]:
        tx = self._tx
        # One that this transaction made has no runs, and a program may make very many.
        ids = [task.id for task in found if task.created_at != tx.now]
        unfinished = task_states.unfinished_runs(tx, ids) if ids else []
        blocked = {task_id for task_id, status, _ in unfinished if status == "waiting"}
        stuck = {
            task_id: q for task_id, status, q in unfinished if status == "queued" and q not in self._served
        }
        spent = {row.id: self._own_budget(row) for row in task_states.spent_by(tx, ids)} if ids else {}
        causes = task_states.last_failures(tx, [task.id for task in found if task.failures])
        followers = chains.followers(tx, ids, self._ctx.scope)
        following = [task.id for task in found if task.after]
        stranded = {*chains.stranded_ids(tx, following)} if following else set()
        restored_at = restores.times(tx) if any(task.paused_at for task in found) else set()

        def each(task: StoredTask) -> Iterator[tuple[TroubleKind, str]]:
            needs, active = _needs(task.options_json), task.status == "active"
            if task.obstacle:
                yield "unreadable", task.obstacle
            if task.paused_at in restored_at:
                yield "restored", after_restore.WHY_PAUSED
            if refusal := self._refusals.obstacle(task):
                yield "refused", refusal
            if task.reload_hold:
                yield "needs_sync", task.reload_hold
            if task.id in blocked:
                yield "blocked", "A run waits for approval or an answer."
            if task.failures:
                yield _failing(task, causes.get(task.id))
            if reason := " ".join(self._overdue(task)):
                yield "overdue", reason
            if budget := spent.get(task.id):
                yield "out_of_budget", f"Its daily budget is spent: {budget}. {_AFRESH}"
            elif active and self._all_spent and self._spends(needs):
                yield "out_of_budget", f"{self._all_spent} {_AFRESH}"
            if queue := stuck.get(task.id) or (active and self._unserved(needs) and needs.queue):
                yield "no_worker", f"No worker serves the queue {quoted(queue)}."
            if task.id in stranded:
                yield (
                    "orphaned",
                    f"It follows {quoted(task.after)}, which is gone. Change or reset its after.",
                )

        return [
            task.public(
                blocked=task.id in blocked,
                troubles=tuple(Trouble(kind=kind, reason=reason) for kind, reason in each(task)),
                followers=tuple(followers.get(task.id, ())),
            )
            for task in found
        ]

    def _is_late(self, task: StoredTask) -> bool:
        due = task.next_run_at
        return due is not None and due < self._tx.now and due <= self._late_before

    def why_late(self, task: StoredTask) -> Stoppage | None:
        """None if the task is not late, or the cause is unknown."""
        if not self._is_late(task):
            return None
        if schedule_of(task) is None:
            return "damaged"
        if not self._ctx.settings.scheduler.enabled:
            return "disabled"
        return None if self._beat else "no_beat"

    def _overdue(self, task: StoredTask) -> Iterator[str]:
        if self._is_late(task):
            yield "Its run is due and has not started."
        if cause := self.why_late(task):
            yield _WHY_LATE[cause]
        if task.overdue_at and (
            task.overdue_at <= self._tx.now or alert_policy.was_told_overdue(task.alerted_at, task.overdue_at)
        ):
            yield f"Nothing has succeeded within expect_success_every, {task.options.expect_success_every}."


def _failing(task: StoredTask, cause: str | None) -> tuple[TroubleKind, str]:
    streak, limit = f"{counted(task.failures, 'failure')} in a row.", task.options.pause_after_failures
    line = " ".join((cause or "").split())
    last = f" The last: {line if len(line) <= 200 else line[:199] + '…'}" if line else ""
    if task.status == "paused" and limit and task.failures >= limit:
        return "paused_by_failures", f"Paused after {streak}{last}"
    return "failing", streak + last
