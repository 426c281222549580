"""Turns a batch of due tasks into runs in one transaction, and then publishes them."""

import logging
import math
import time
from collections.abc import Sequence
from datetime import datetime

from tareas.errors import StatementError
from tareas.operations.context import Context
from tareas.operations.definitions.refusals import Refusals
from tareas.operations.definitions.timing import jitter_of
from tareas.operations.runs import trials
from tareas.operations.runs.endings import Ending, finish
from tareas.operations.runs.starting import RunToStart, Trigger, start_runs
from tareas.service.logs import ErrorLog
from tareas.store.engine.database import Transaction
from tareas.store.runs import firing, run_counts, runs
from tareas.store.runs.firing import DueTask, NewRun
from tareas.store.runs.outbox import Outgoing
from tareas.store.runs.run_counts import Counted
from tareas.task.stored_options import read_options
from tareas.text import counted, quoted
from tareas_beat.jobs.slots import due_slot
from tareas_beat.publishing.publisher import Publisher

log = logging.getLogger(__name__)

BATCH = 1000
# In a long burst each commit rewrites most index pages, so batches grow. Larger ones would lock for too long.
_LARGEST_BATCH = 16_000
_AFTER_REFUSAL_SECS = 2


def _limited(requests: Sequence[RunToStart], new_runs: Sequence[NewRun]) -> list[Counted]:
    return [
        Counted(task.id, run.run_id, slot.due_at - jitter_of(task.id, options.jitter), options.max_runs)
        for (task, options, slot), run in zip(requests, new_runs, strict=True)
        if options.max_runs
    ]


class Firer:
    def __init__(self, ctx: Context, publisher: Publisher, errors: ErrorLog | None = None) -> None:
        self._ctx, self._publisher, self._errors = ctx, publisher, errors or ErrorLog(log)
        # Rows that cannot be fired, by their number. They stay due, so they must be kept out of each batch.
        self.set_aside: dict[int, str] = {}
        self._told: set[str] = set()
        self._batch = BATCH
        # When to try those again, if the database refused one.
        self.retry_at = math.inf

    @property
    def warning(self) -> str | None:
        if not self.set_aside:
            return None
        return f"{counted(len(self.set_aside), 'task')} cannot fire. {next(iter(self.set_aside.values()))}"

    def fire(self, now: datetime) -> bool:
        """Fire one batch of what was due by `now`. False if there was none."""
        batch, self._batch = self._batch, BATCH
        due: Sequence[DueTask] = ()
        try:
            with self._ctx.db.write() as tx:
                due = firing.lock_due(tx, now, batch, self.set_aside)
                if not due:
                    return False
                requests = self._read(due, now, Refusals(self._ctx, tx))
                new_runs = start_runs(tx, requests)
                self._skip_late_oneshots(tx, requests, new_runs)
                held = [task.id for (task, _, _), run in zip(requests, new_runs, strict=True) if run.held]
                trials.give_way(self._ctx, tx, held)
                run_counts.add(tx, _limited(requests, new_runs))
        except StatementError as error:
            if not due:
                raise
            self._narrow_down(due, error)
            return True
        outgoing = [
            Outgoing(run.run_id, task.name, run.queue)
            for (task, _, _), run in zip(requests, new_runs, strict=True)
            if run.published_at
        ]
        self._publisher.publish(outgoing, tx.now)
        if len(due) == batch:
            self._batch = min(2 * batch, _LARGEST_BATCH)
        return True

    def _skip_late_oneshots(self, tx: Transaction, requests: list[RunToStart], made: list[NewRun]) -> None:
        """They were stored as queued, since ending a run is what removes the task and tells people."""
        for (due, _, slot), new in zip(requests, made, strict=True):
            if slot.too_late and due.oneshot and (locked := runs.lock(tx, new.run_id))[1]:
                finish(self._ctx, tx, locked[0], locked[1], Ending("skipped", new.reason, cause="too late"))

    def forget_faults(self) -> None:
        self.set_aside.clear()
        self.retry_at = math.inf

    def _narrow_down(self, due: Sequence[DueTask], error: StatementError) -> None:
        """Halves the batch until it is the one task that cannot fire, so that the others can."""
        self._errors.report(error)
        if len(due) > 1:
            self._batch = len(due) // 2
        else:
            self._put_aside(due[0], f"waits: {error}")
            self.retry_at = time.monotonic() + _AFTER_REFUSAL_SECS

    def _read(self, due: Sequence[DueTask], now: datetime, refusals: Refusals) -> list[RunToStart]:
        read: list[RunToStart] = []
        slots: dict[tuple[object, ...], Trigger] = {}
        for task in due:
            try:
                stored = read_options(task.options_json)
                if obstacle := stored.obstacle or refusals.why_it_waits(
                    stored.options, task.prompt, task.trusted
                ):
                    self._put_aside(task, obstacle)
                    continue
                options = stored.options
                # A burst is mostly tasks with one schedule. Only jitter makes their slots differ.
                key = (task.rule, task.timezone, task.oneshot, task.options_json, task.next_run_at)
                if options.jitter or key not in slots:
                    slots[key] = due_slot(task, options, now)
                read.append((task, options, slots[key]))
            except Exception as error:
                self._put_aside(task, f"is damaged: {error}".partition("\n")[0])
        return read

    def _put_aside(self, task: DueTask, cause: str) -> None:
        fault = self.set_aside[task.seq] = f"Task {quoted(task.name)} ({task.id}) {cause}"
        if fault not in self._told:
            self._told.add(fault)
            log.error("%s", fault)
