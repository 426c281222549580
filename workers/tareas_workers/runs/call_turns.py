"""The order in which a process's runs ask again for a model call that they had to wait for."""

import threading
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from tareas.task.engines import engine_of

# Only the first run in the queue polls. This is how soon it notices that another process's call has ended.
_LOOK_SECS = 0.1
_STOP_CHECK_SECS = 0.5


class Turn:
    def __init__(self, queue: "deque[Turn]") -> None:
        self._queue = queue
        self.nudged = threading.Event()

    def has_come(self) -> bool:
        """Waits a moment."""
        self.nudged.wait(_LOOK_SECS if self._queue[0] is self else _STOP_CHECK_SECS)
        self.nudged.clear()
        return self._queue[0] is self


class CallTurns:
    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[Turn]] = defaultdict(deque)
        self._lock = threading.Lock()

    def is_awaited(self, what: Hashable) -> bool:
        return what in self._queues

    @property
    def anyone_waits(self) -> bool:
        return bool(self._queues)

    @contextmanager
    def waiting_for(self, what: Hashable) -> Iterator[Turn]:
        with self._lock:
            queue = self._queues[what]
            queue.append(turn := Turn(queue))
        try:
            yield turn
        finally:
            with self._lock:
                queue.remove(turn)
                if queue:
                    queue[0].nudged.set()
                else:
                    del self._queues[what]

    def call_ended(self) -> None:
        with self._lock:
            for queue in self._queues.values():
                queue[0].nudged.set()


turns = CallTurns()


def likely_call(model: str | None) -> str | None:
    """The model whose limits can be checked in advance.

    None for a script, or if other runs are waiting for it.
    """
    return model if engine_of(model).calls_model and not turns.is_awaited(model) else None
