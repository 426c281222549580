"""One event loop per process, on a thread of its own.

Model and MCP clients are asynchronous and belong to the loop they first ran on. A loop per worker thread
would need a client, a connection pool and a TLS context for each.
"""

import asyncio
import os
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

STOP_CHECK_SECS = 0.1


class Stopped(Exception):
    """The caller's stop signal was set, and the work was abandoned."""


@dataclass(frozen=True)
class _Shared:
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.new_event_loop)
    stop_of_waiter: dict[threading.Event, threading.Event] = field(default_factory=dict)


# By process id: a forked child inherits its parent's loop without the thread. It must not let go of that
# loop either, since cleaning it up would disturb sockets that the parent still uses.
_by_process: dict[int, _Shared] = {}


def shared_loop() -> asyncio.AbstractEventLoop:
    return _shared().loop


def run(work: Coroutine[Any, Any, T], *, timeout: float, stop: threading.Event) -> T:
    """Block until `work` ends on the shared loop. It is cancelled on TimeoutError and on Stopped."""
    if stop.is_set() or timeout <= 0:
        work.close()
        raise Stopped if stop.is_set() else TimeoutError
    future = asyncio.run_coroutine_threadsafe(work, shared_loop())
    try:
        return wait(future, timeout=timeout, stop=stop)
    finally:
        future.cancel()


def wait(future: Future[T], *, timeout: float, stop: threading.Event) -> T:
    waiter = threading.Event()
    future.add_done_callback(lambda _: waiter.set())
    stop_of_waiter = _shared().stop_of_waiter
    stop_of_waiter[waiter] = stop
    try:
        waiter.wait(min(timeout, threading.TIMEOUT_MAX))
    finally:
        del stop_of_waiter[waiter]
    if future.done():
        return future.result()
    raise Stopped if stop.is_set() else TimeoutError


def _shared() -> _Shared:
    pid = os.getpid()
    if pid not in _by_process:
        new = _Shared()
        # setdefault picks one winner without a lock, which a fork could inherit in its locked state.
        if _by_process.setdefault(pid, new) is new:
            threading.Thread(target=new.loop.run_forever, name="tareas-event-loop", daemon=True).start()
            threading.Thread(target=_wake_the_stopped, args=(new,), name="tareas-stops", daemon=True).start()
        else:
            new.loop.close()
    return _by_process[pid]


def _wake_the_stopped(shared: _Shared) -> None:
    # A thread cannot wait on two events, and 200 that each poll their own cost a fifth of a core.
    # This is not done on the loop, where a burst of requests would delay it.
    while True:
        time.sleep(STOP_CHECK_SECS)
        for waiter, stop in shared.stop_of_waiter.copy().items():
            if stop.is_set():
                waiter.set()
