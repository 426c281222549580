"""Turns a batch of due tasks into runs in one transaction, and then publishes them."""

import logging
import uuid
from collections.abc import Sequence
from datetime import datetime

from tareas.operations import endings
from tareas.operations.context import Context
from tareas.store import daily_totals, firing, runs
from tareas.store.database import Transaction
from tareas.store.firing import DueTask, Firing, Unfinished
from tareas.store.outbox import Outgoing
from tareas.task.definition import Options, load_options
from tareas.text import counted, quoted
from tareas_beat.publisher import Publisher
from tareas_beat.slots import Slot, behind, due_slot

log = logging.getLogger(__name__)

BATCH = 1000
# In a long burst each commit rewrites most index pages, so batches grow, as far as their locks allow.
_LARGEST_BATCH = 16_000


class Firer:
    def __init__(self, ctx: Context, publisher: Publisher) -> None:
        self._ctx, self._publisher = ctx, publisher
        # Rows that cannot be read, by their number. They stay due, so they must be kept out of each batch.
        self.set_aside: dict[int, str] = {}
        self._told: set[str] = set()
        self._batch = BATCH

    @property
    def warning(self) -> str | None:
        if not self.set_aside:
            return None
        return f"{counted(len(self.set_aside), 'task')} cannot fire. {next(iter(self.set_aside.values()))}"

    def fire(self, now: datetime) -> bool:
        """Fire one batch of what was due by `now`. False if there was none."""
        batch, self._batch = self._batch, BATCH
        with self._ctx.db.write() as tx:
            due = firing.lock_due(tx, now, batch, self.set_aside)
            if not due:
                return False
            unfinished = firing.unfinished(tx, [task.id for task in due])
            planned = [
                (task, slot, _plan(tx, task, options, slot, unfinished.get(task.id, ())))
                for task, options, slot in self._read(due, now)
            ]
            firing.fire(tx, [run for _, _, run in planned])
            for task, slot, run in planned:
                if task.oneshot and slot.too_late:
                    self._skip_oneshot(tx, run.run_id, slot.too_late)
            daily_totals.add_skipped(tx, [task.id for task, _, run in planned if run.status == "skipped"])
        outgoing = [
            Outgoing(run.run_id, task.name, run.queue) for task, _, run in planned if run.published_at
        ]
        self._publisher.publish(outgoing, tx.now)
        if len(due) == batch:
            self._batch = min(2 * batch, _LARGEST_BATCH)
        return True

    def _read(self, due: Sequence[DueTask], now: datetime) -> list[tuple[DueTask, Options, Slot]]:
        read = []
        slots: dict[tuple[object, ...], Slot] = {}
        for task in due:
            try:
                options = load_options(task.options_json)
                # A burst is mostly tasks with one schedule. Only jitter makes their slots differ.
                key = (task.rule, task.timezone, task.oneshot, task.options_json, task.next_run_at)
                if options.jitter or key not in slots:
                    slots[key] = due_slot(task, options, now)
                read.append((task, options, slots[key]))
            except Exception as error:
                self._put_aside(task, error)
        return read

    def _put_aside(self, task: DueTask, error: Exception) -> None:
        cause = str(error).partition("\n")[0]
        fault = self.set_aside[task.seq] = f"Task {quoted(task.name)} ({task.id}) is damaged: {cause}"
        if fault not in self._told:
            self._told.add(fault)
            log.error("%s", fault)

    def _skip_oneshot(self, tx: Transaction, run_id: str, reason: str) -> None:
        """The long way round, since the task must remove itself and someone must be told."""
        task, run = runs.lock(tx, run_id)
        if run:
            endings.finish(self._ctx, tx, task, run, endings.Ending("skipped", reason, cause="too late"))


def _plan(
    tx: Transaction, task: DueTask, options: Options, slot: Slot, others: Sequence[Unfinished]
) -> Firing:
    kept, reason = True, None
    if slot.too_late:
        kept, reason = task.oneshot, slot.too_late
    elif others and options.overlap != "allow":
        kept, reason = behind(task, options, slot, others)
    return Firing(
        task_seq=task.seq,
        run_id=str(uuid.uuid4()),
        status="queued" if kept else "skipped",
        reason=reason,
        late=slot.late,
        queue=options.queue,
        due_at=slot.due_at,
        missed_from=slot.missed_from,
        published_at=None if reason else tx.now,
        finished_at=None if kept else tx.now,
        next_run_at=slot.next_run_at,
    )
