"""A run's permission to have commands running: it lapses unless renewed, and can be withdrawn."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tareas_workers.errors import TerminalError
from tareas_workers.terminal.watchdog import clock
from tareas_workers.terminal.watchdog_client import watchdog_client


@dataclass
class Hold:
    """One command under a lease."""

    pid: int
    tag: str
    wake: Callable[[], None]
    lapsed: bool = False


class LocalLease:
    """One for each run, shared between threads. `until` is a reading of `clock()`."""

    def __init__(self, until: float) -> None:
        self.stopped = threading.Event()
        self._until = until
        self._lock = threading.Lock()
        self._holds: list[Hold] = []

    @property
    def expired(self) -> bool:
        return clock() >= self._until

    def extend(self, until: float) -> None:
        """Extend the lease.

        If it has already lapsed, new commands may start, but a running one is still ended.
        """
        with self._lock:
            for hold in self._holds:
                watchdog_client.watch(hold.pid, hold.tag, until)
            # Check only after telling the watchdog, which until then may have acted on the old time.
            if self.expired:
                for hold in self._holds:
                    hold.lapsed = True
                    hold.wake()
            self._until = until

    def stop(self) -> None:
        """End any running command and refuse later ones."""
        with self._lock:
            self.stopped.set()
            for hold in self._holds:
                hold.wake()

    def has_lost(self, hold: Hold) -> bool:
        with self._lock:
            hold.lapsed = hold.lapsed or self.expired
            return hold.lapsed

    @contextmanager
    def holding(self, hold: Hold) -> Iterator[None]:
        try:
            with self._lock:
                self._holds.append(hold)
                if not watchdog_client.watch(hold.pid, hold.tag, self._until):
                    raise TerminalError("the watchdog for commands cannot start; the worker's log says why")
            yield
        finally:
            with self._lock:
                self._holds.remove(hold)
                watchdog_client.forget(hold.pid)
