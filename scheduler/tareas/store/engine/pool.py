"""A few connections that threads take in turn, and that are closed when they go unused."""

import threading
import time
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection, Engine, exc

WAIT_SECS = 30
IDLE_SECS = 5.0
_SWEEP_SECS = 0.5


class Pool:
    """SQLAlchemy's own pool never shrinks, lets a thread jump the queue, and keeps nothing in reserve.

    The last of the `size` connections is only for an urgent taker.
    """

    def __init__(self, engine: Engine, size: int) -> None:
        self._engine, self._size = engine, size
        self._lock = threading.Lock()
        # With the time at which each was given back, oldest first.
        self._idle: list[tuple[Connection, float]] = []
        self._holders: list[int] = []
        self._waiting: deque[tuple[int, bool, threading.Event]] = deque()
        self._sweeping = False

    @contextmanager
    def lend(self, *, urgent: bool = False) -> Iterator[Connection]:
        """What is not committed is rolled back."""
        holder = threading.get_ident()
        self._wait_for_turn(holder, urgent)
        try:
            connection = self._take()
            try:
                yield connection
            finally:
                self._give_back(connection)
        finally:
            self._end_turn(holder)

    def _take(self) -> Connection:
        with self._lock:
            connection = self._idle.pop()[0] if self._idle else None
        return connection or self._engine.connect()

    def _give_back(self, connection: Connection) -> None:
        try:
            connection.rollback()
        except exc.SQLAlchemyError:
            connection.invalidate()
        if connection.invalidated:
            _close(connection)
        else:
            self._keep(connection)

    def close(self) -> None:
        """Close those that are not in use. The pool can still open more."""
        with self._lock:
            idle, self._idle = self._idle, []
        for connection, _ in idle:
            _close(connection)

    def _wait_for_turn(self, me: int, urgent: bool) -> None:
        with self._lock:
            # Threads that each hold one and want a second would wait for each other for ever.
            urgent = urgent or me in self._holders
            if self._has_room(urgent) and (urgent or not self._waiting):
                self._holders.append(me)
                return
            place = (me, urgent, turn := threading.Event())
            (self._waiting.appendleft if urgent else self._waiting.append)(place)
        try:
            if not turn.wait(WAIT_SECS):
                raise exc.TimeoutError(f"this process's connections have all been busy for {WAIT_SECS} s")
        except BaseException:
            with self._lock:
                if not (served := turn.is_set()):
                    self._waiting.remove(place)
            if served:
                self._end_turn(me)
            raise

    def _has_room(self, urgent: bool) -> bool:
        return len(self._holders) < (self._size if urgent else self._size - 1)

    def _end_turn(self, holder: int) -> None:
        with self._lock:
            self._holders.remove(holder)
            while self._waiting and self._has_room(self._waiting[0][1]):
                waiter, _, turn = self._waiting.popleft()
                self._holders.append(waiter)
                turn.set()

    def _keep(self, connection: Connection) -> None:
        with self._lock:
            self._idle.append((connection, time.monotonic()))
            if start := not self._sweeping and len(self._idle) > 1:
                self._sweeping = True
        if start:
            threading.Thread(
                target=_sweep, args=[weakref.ref(self)], name="pool-sweeper", daemon=True
            ).start()

    def sweep(self) -> bool:
        """Close all but one of the unused. False once there is nothing left to watch."""
        with self._lock:
            unused_since = time.monotonic() - IDLE_SECS
            spent = [entry for entry in self._idle[:-1] if entry[1] < unused_since]
            self._idle = [entry for entry in self._idle if entry not in spent]
            self._sweeping = again = len(self._idle) > 1
        for connection, _ in spent:
            _close(connection)
        return again


def _sweep(reference: "weakref.ref[Pool]") -> None:
    again = True
    while again:
        time.sleep(_SWEEP_SECS)
        pool = reference()
        again = pool is not None and pool.sweep()
        del pool


def _close(connection: Connection) -> None:
    with suppress(exc.SQLAlchemyError):
        connection.close()
