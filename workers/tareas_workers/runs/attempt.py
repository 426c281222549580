"""A worker's hold on a run, and the only way in which it writes."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from tareas.errors import UnavailableError
from tareas.operations.context import Context
from tareas.operations.definitions.timing import duration
from tareas.operations.runs import endings
from tareas.operations.runs.endings import Ending
from tareas.records import Step, StepKind, StepStatus
from tareas.service.logs import ErrorLog
from tareas.store.engine.database import Transaction
from tareas.store.ledger import daily_totals
from tareas.store.runs import runs, steps
from tareas.store.runs.runs import RunTakenError, StoredRun
from tareas.store.tasks import tasks
from tareas.store.tasks.tasks import StoredTask
from tareas_workers.drain import Drain
from tareas_workers.model import Image, Reply, Usage
from tareas_workers.runs import call_limits, model_history
from tareas_workers.runs.call_limits import CallCheck
from tareas_workers.runs.call_turns import likely_call, turns
from tareas_workers.runs.early_exits import Postponed, failed
from tareas_workers.runs.journalled_images import JournalledImages
from tareas_workers.terminal import LocalLease, clock

Answer = TypeVar("Answer")
Work = Callable[[Transaction, StoredTask, StoredRun], Answer]

# A result that cannot be stored is held this long. After that the run is resumed as if after a crash.
_PATIENCE_SECS = 600
_errors = ErrorLog(logging.getLogger(__name__))


class StepKey(NamedTuple):
    number: int
    position: int


class _Unsaved(NamedTuple):
    step: Step
    stored: str
    usage: Usage
    call_check: CallCheck | None
    secs: float


class Attempt:
    def __init__(
        self,
        ctx: Context,
        task: StoredTask,
        run: StoredRun,
        journal: Sequence[Step],
        replies: dict[int, str],
        images: dict[tuple[int, int], str],
        claimed_at: float,
        drain: Drain,
        call_check: CallCheck | None,
    ) -> None:
        self.ctx, self.task, self.run, self.replies = ctx, task, run, replies
        self.options = run.options
        self.steps = {StepKey(step.number, step.position): step for step in journal}
        self._lease_secs = ctx.settings.worker.lease_secs
        self.lease = LocalLease(claimed_at + self._lease_secs)
        self._deadline = claimed_at + duration(self.options.timeout).total_seconds() - run.worked_secs
        self._drain = drain
        self._unsaved: _Unsaved | None = None
        # What the last transaction said of the next model call, which then needs no transaction of its own.
        self.call_check, self._checked_at = call_check, claimed_at
        self._last_usage: Usage | None = None
        self._excused_secs = 0.0
        self.images = JournalledImages(images)
        self.secrets: list[str] = []

    @property
    def seconds_left(self) -> float:
        return self._deadline - clock()

    def check_time(self) -> None:
        if self.seconds_left <= 0:
            raise failed(f"It reached its timeout of {self.options.timeout}.")

    def excuse(self, secs: float) -> None:
        """Time spent waiting for other runs does not count against the timeout."""
        self._deadline += secs
        self._excused_secs += secs

    def before_a_step(self) -> None:
        self.check_time()
        if self._drain.begun or self.lease.stopped.is_set():
            raise Postponed("Its worker stopped, so it resumes on the next worker.")

    def read(self, work: Callable[[Transaction], Answer]) -> Answer:
        def once(_: bool) -> Answer:
            with self.ctx.db.read() as tx:
                return work(tx)

        return self._persist(once)

    def write(self, work: Work[Answer], *, then_call: str | None = None) -> Answer:
        """One transaction, which raises RunTakenError unless the run is still this attempt's."""
        return self._persist(lambda again: self._write(work, again, then_call))

    def finish(self, ending: Ending) -> None:
        def finish(tx: Transaction, task: StoredTask, run: StoredRun) -> None:
            endings.finish(self.ctx, tx, task, run, ending)

        self.write(finish)

    def check_call(self, model: str, *, afresh: bool = False) -> CallCheck:
        if afresh or self.call_check is None or self.call_check.model != model:
            self.write(lambda *_: None, then_call=model)
        assert self.call_check
        return self.call_check

    @property
    def _likely_call(self) -> str | None:
        return likely_call(self._unsaved.step.model if self._unsaved else self.run.model)

    def add_reply(
        self, number: int, reply: Reply, stored: str, model: str | None, reason: str | None
    ) -> None:
        """Keep a reply for the next transaction to store.

        Every action starts with one, so the reply is stored before it is acted on.
        """
        place, usage = StepKey(number, 0), reply.usage
        about = {"model": model, "reason": reason, "tokens": usage.tokens, "cost": usage.cost}
        step = self.steps[place] = new_step(datetime.now(UTC), place, "reply", "done", reply.text, **about)
        self._unsaved = _Unsaved(step, stored, usage, self.call_check, clock() - self._checked_at)
        self.replies[number], self._last_usage = stored, usage
        self._count(usage)

    def save_reply(self) -> None:
        if self._unsaved:
            self.write(lambda *_: None, then_call=self._likely_call)

    def charge(self, usage: Usage) -> None:
        """Count a call whose reply is not kept. It was billed even if the run is no longer this attempt's."""

        def once(_: bool) -> None:
            with self.ctx.db.write() as tx:
                tasks.lock(tx, self.run.task_id)
                runs.add_spend(tx, self.run.id, usage.tokens, usage.cost)
                call_limits.add_to_day(tx, self.run, usage)

        self._persist(once)
        self._count(usage)

    def _count(self, usage: Usage) -> None:
        cost = None if self.run.cost is None or usage.cost is None else self.run.cost + usage.cost
        self.run = self.run._replace(tokens=self.run.tokens + usage.tokens, cost=cost)

    def journal(self, place: StepKey, work: Work[Step | None]) -> Step | None:
        """Like `write`, for work that may add the step at `place`."""

        def once(again: bool) -> Step | None:
            # A commit can succeed although its answer was lost.
            if again and (added := self._write(lambda tx, _, run: steps.at(tx, run.id, *place), again)):
                return added
            return self._write(work, again)

        if step := self._persist(once):
            self.steps[place] = step
        return step

    def spent_today(self) -> daily_totals.Spent:
        if self.call_check:
            return self.call_check.load.spent
        return self.read(lambda tx: daily_totals.spent_today(tx, self.run.task_id))

    def record(
        self,
        place: StepKey,
        kind: StepKind,
        status: StepStatus,
        text: str,
        output: str,
        *,
        images: Sequence[Image] = (),
        **noticed: Any,
    ) -> Step:
        """Journal a step that has no effect outside the run."""
        stored, output = self.images.add(place, images, output)

        def add(tx: Transaction, _: StoredTask, run: StoredRun) -> Step:
            steps.add(tx, run, step := new_step(tx.now, place, kind, status, text, output=output, **noticed))
            steps.keep_images(tx, run.id, step, stored)
            return step

        self.journal(place, add)
        return self.steps[place]

    def close(
        self,
        started: Step,
        status: StepStatus,
        output: str,
        exit_code: int | None = None,
        whole_output: str | None = None,
        *,
        images: Sequence[Image] = (),
        **noticed: Any,
    ) -> Step:
        """`whole_output` is for an `output` that is cut. `noticed` are further fields of the step."""
        place = StepKey(started.number, started.position)
        stored, output = self.images.add(place, images, output)

        def close(tx: Transaction, _: StoredTask, run: StoredRun) -> Step:
            result = {"status": status, "output": output, "exit_code": exit_code, "finished_at": tx.now}
            steps.close(tx, run.id, step := started.model_copy(update=result | noticed), whole_output)
            steps.keep_images(tx, run.id, step, stored)
            return step

        step = self.steps[place] = self.write(close, then_call=self._likely_call)
        return step

    def _write(self, work: Work[Answer], again: bool, then_call: str | None = None) -> Answer:
        asked_at, unsaved, call_check = clock(), self._unsaved, None
        with self.ctx.db.write(for_task=self.run.task_id) as tx:
            task = runs.lock_task(tx, self.run.id)
            if task is None:
                raise RunTakenError("The task was deleted.")
            lease_until = tx.now + timedelta(seconds=self._lease_secs)
            values: dict[str, Any] = {}
            if unsaved:
                values = {
                    "tokens": self.run.tokens,
                    "cost": self.run.cost,
                    "model": unsaved.step.model or self.run.model,
                    "retries": 0,
                }
            if self._excused_secs and self.run.claimed_at:
                values["claimed_at"] = self.run.claimed_at + timedelta(seconds=self._excused_secs)
            run = runs.move(tx, self.run, "running", lease_until=lease_until, renewed_at=tx.now, **values)
            if unsaved and not (again and steps.at(tx, run.id, unsaved.step.number, 0)):
                times = {"started_at": tx.now, "finished_at": tx.now}
                steps.add(tx, run, unsaved.step.model_copy(update=times), unsaved.stored)
            else:
                unsaved = None
            answer = work(tx, task, run)
            # Rows that other tasks share come last, so that they are locked briefly and in one order.
            if unsaved:
                _count_call(tx, run, unsaved)
            if then_call:
                call_check = call_limits.check_call(tx, self.ctx.settings, run, then_call, self._last_usage)
                run = (
                    runs.move(tx, run, "running", **call_check.reservation) if call_check.reservation else run
                )
        if self.call_check and not self.call_check.obstacle:
            turns.call_ended()
        self.task, self.run, self._unsaved, self._excused_secs = task, run, None, 0.0
        self.call_check, self._checked_at = call_check, asked_at
        self.lease.extend(asked_at + self._lease_secs)
        return answer

    def _persist(self, once: Callable[[bool], Answer]) -> Answer:
        began, again = clock(), False
        while True:
            try:
                return once(again)
            except RunTakenError:
                if unsaved := self._unsaved:
                    self._unsaved = None
                    # The commit that parked or ended the run may be ours, with its answer lost.
                    replies = self.read(lambda tx: steps.replies(tx, self.run.id)) if again else {}
                    if replies.get(unsaved.step.number) != unsaved.stored:
                        self.charge(unsaved.usage)
                raise
            except UnavailableError as error:
                if self._drain.grace_is_over or clock() - began > _PATIENCE_SECS:
                    raise
                _errors.report(error)
                again = True
                time.sleep(0.5)


def _count_call(tx: Transaction, run: StoredRun, call: _Unsaved) -> None:
    call_limits.add_to_day(tx, run, call.usage)
    if call.call_check:
        model_history.note_answer(
            tx, call.call_check.model, call.call_check.load.known, call.usage, call.secs
        )


def new_step(
    now: datetime, place: StepKey, kind: StepKind, status: StepStatus, text: str, **rest: Any
) -> Step:
    finished_at = None if status == "started" else now
    blank: dict[str, Any] = dict.fromkeys(("reason", "output", "exit_code", "permit"))
    times: dict[str, Any] = {"started_at": now, "finished_at": finished_at}
    return Step.model_construct(
        **place._asdict(), kind=kind, status=status, text=text, **times | blank | rest
    )
