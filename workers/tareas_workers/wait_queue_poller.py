"""Calls runs out of their wait queues when this worker has room for them.

They come through a queue that only this worker reads. Any other worker may be full, and would send them
back. A message that is lost is replaced by beat, like any other.
"""

import logging
import threading
from collections.abc import Callable, Collection

from tareas.config.home import host_id
from tareas.operations.context import Context
from tareas.service.logs import ErrorLog
from tareas.store.runs import outbox
from tareas.store.runs.outbox import FOR_HOST, FOR_SLOT, Outgoing
from tareas_workers.runs.slots import Share, Slots

log = logging.getLogger(__name__)

Send = Callable[[Outgoing], None]


class WaitQueuePoller:
    def __init__(self, ctx: Context, slots: Slots, queues: Collection[str], send: Send) -> None:
        self._ctx, self._slots, self._queues, self._send = ctx, slots, queues, send
        self._calling = threading.Lock()
        self._looking: threading.Thread | None = None
        self._errors = ErrorLog(log)

    def look_soon(self) -> None:
        """On a thread of its own, since a frozen broker must not hold up the caller's leases."""
        if not (self._looking and self._looking.is_alive()):
            self._looking = threading.Thread(target=self.look, name="wait-queue-poller", daemon=True)
            self._looking.start()

    def look(self) -> None:
        """Also finds the wait queues that other workers have begun."""
        try:
            with self._ctx.db.read() as tx:
                wait_queues = outbox.wait_queues(tx, f"{FOR_HOST}{host_id(self._ctx.settings)} ")
                wait_queues += outbox.wait_queues(tx, FOR_SLOT)
        except Exception as error:
            self._errors.report(error)
            return
        self._slots.wait_queues = [
            wait_queue for wait_queue in wait_queues if Share.of_wait_queue(wait_queue).queue in self._queues
        ]
        self.call()

    def call(self) -> None:
        if not self._slots.wait_queues:
            return
        try:
            with self._calling:
                called = self._take()
            for run in called:
                self._send(run)
        except Exception as error:
            self._errors.report(error)

    def _take(self) -> list[Outgoing]:
        slots, called = self._slots, list[Outgoing]()
        if not (
            slots.forks
            or any(slots.room_for(Share.of_wait_queue(wait_queue)) for wait_queue in slots.wait_queues)
        ):
            return called
        with self._ctx.db.write() as tx:
            slots.look(tx)
            for wait_queue in slots.wait_queues:
                if room := slots.room_for(share := Share.of_wait_queue(wait_queue)):
                    taken = outbox.take_waiting(tx, wait_queue, room)
                    slots.expect(taken, share)
                    called += taken
                    # Move this wait queue to the back, so that they take turns. Drop it if it is empty.
                    others = [other for other in slots.wait_queues if other != wait_queue]
                    slots.wait_queues = [*others, wait_queue] if len(taken) == room else others
        return called
