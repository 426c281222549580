"""Shares out a worker's slots, so that no task and no provider can take them all.

A run that is over its share goes into a wait queue. Whichever worker next has room calls it from there.
"""

import threading
from collections.abc import Collection, Sequence
from statistics import median
from typing import Literal, NamedTuple

from tareas.store.engine.database import Purpose, Transaction
from tareas.store.runs import runs
from tareas.store.runs.outbox import FOR_HOST, FOR_SLOT, Outgoing
from tareas.task.engines import engine_of
from tareas_workers.runs.call_turns import turns
from tareas_workers.terminal import clock

_MOST_KEPT_FROM_A_PROVIDER = 4
# While slots change hands this quickly, waiting for one is cheaper than going through a wait queue.
_BRISK_SECS = 2.0
_CALLED_RUN_ARRIVES_SECS = 3.0


class Share(NamedTuple):
    """The queue, provider and task that a run's slot is counted against.

    `task_id` is empty for a provider's share. `host` is set for a run that only one host can take.
    """

    queue: str
    provider: str
    task_id: str
    host: str = ""

    @classmethod
    def of(cls, queue: str, model: str | None, task_id: str) -> "Share":
        return cls(queue, model.partition(":")[0] if model and engine_of(model).has_agent else "", task_id)

    @classmethod
    def of_wait_queue(cls, wait_queue: str) -> "Share":
        *start, queue, provider, task_id = wait_queue.split(" ")
        return cls(queue, provider, task_id, "".join(start[1:]))

    @property
    def wait_queue(self) -> str:
        return (f"{FOR_HOST}{self.host} " if self.host else FOR_SLOT) + " ".join(self[:3])

    @property
    def reason(self) -> str:
        whose = "its task" if self.task_id else self.provider
        return f"It waits for a slot: {whose} has its share of the workers."


def exceeded(size: int, holders: Collection[Share], new: Share) -> Share | None:
    """The share that one more run would exceed, if any.

    The more slots a task or provider has, the more it must leave free.
    """
    left = size - len(holders) - 1
    of_task = sum(holder.task_id == new.task_id for holder in holders) if new.task_id else 0
    if of_task and left < (of_task + 1) / 3:
        return new
    of_provider = sum(holder.provider == new.provider for holder in holders) if new.provider else 0
    if of_provider and left < min((of_provider + 1) / 7, _MOST_KEPT_FROM_A_PROVIDER):
        return new._replace(task_id="")
    return None


class _Hold(NamedTuple):
    share: Share
    since: float


class Slots:
    def __init__(self, worker: str, size: int, *, forks: bool = False) -> None:
        self.worker, self._size, self.forks = worker, size, forks
        # By thread, since a run can be on its next attempt before the last one's thread has let go.
        self._held: dict[int, _Hold] = {}
        self._called: dict[str, _Hold] = {}
        self._changed = threading.Condition()
        self.wait_queues: Sequence[str] = ()

    def take(
        self, tx: Transaction, run_id: str, share: Share, thread: int
    ) -> Share | Literal["taken", "soon"]:
        """Gives `thread` a slot, now or soon. Otherwise returns the share that the run must wait for."""
        self.look(tx)
        with self._changed:
            self._called.pop(run_id, None)
            # A claim can be repeated, so first release any slot that this thread took the last time.
            self._held.pop(thread, None)
            if (passed := self._take(share, thread)) is None:
                return "taken"
            # One task's backlog must leave the broker, where every other run would wait behind it.
            if not passed.task_id and self._brisk_for() > 0:
                return "soon"
            self.wait_queues = list(dict.fromkeys([*self.wait_queues, passed.wait_queue]))
            return passed

    def wait(self, share: Share) -> Share | None:
        """Call after `take` has returned "soon".

        Returns None once it has a slot, or else the share that it must wait for.
        """
        with self._changed:
            while (passed := self._take(share, threading.get_ident())) and (secs := self._brisk_for()) > 0:
                self._changed.wait(secs)
            if passed:
                self.wait_queues = list(dict.fromkeys([*self.wait_queues, passed.wait_queue]))
            return passed

    @property
    def is_held(self) -> bool:
        return threading.get_ident() in self._held

    def give_back(self) -> None:
        """This thread's slot, if it has one."""
        with self._changed:
            if self._held.pop(threading.get_ident(), None):
                self._changed.notify()

    def room_for(self, share: Share) -> int:
        with self._changed:
            holders = self._holders()
        room = 0
        while len(holders) < self._size and not exceeded(self._size, holders, share):
            holders.append(share)
            room += 1
        return room

    def expect(self, called: Sequence[Outgoing], share: Share) -> None:
        # Keep slots for the runs that were called. Not in a prefork pool, where other children receive them.
        with self._changed:
            self._called |= (
                {} if self.forks else dict.fromkeys((run.run_id for run in called), _Hold(share, clock()))
            )

    def look(self, tx: Transaction) -> None:
        """The children of a prefork pool see each other's runs only in the database."""
        if self.forks:
            tx.lock_all(Purpose.SHARING)
            self._held = dict(enumerate(_Hold(Share.of(*run), 0) for run in runs.of_worker(tx, self.worker)))

    def _take(self, share: Share, thread: int) -> Share | None:
        passed = exceeded(self._size, self._holders(), share)
        if passed is None:
            self._held[thread] = _Hold(share, clock())
        return passed

    def _holders(self) -> list[Share]:
        recently = clock() - _CALLED_RUN_ARRIVES_SECS
        self._called = {run_id: hold for run_id, hold in self._called.items() if hold.since > recently}
        return [hold.share for hold in (*self._called.values(), *self._held.values())]

    def _brisk_for(self) -> float:
        if self.forks or self.wait_queues or turns.anyone_waits or not self._held:
            return 0
        return median(hold.since for hold in self._held.values()) + _BRISK_SECS - clock()
