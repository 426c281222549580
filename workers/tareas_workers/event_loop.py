"""One event loop per process, on a thread of its own.

Model and MCP clients are asynchronous and belong to the loop they first ran on. A loop per worker thread
would need a client, a connection pool and a TLS context for each.
"""

import asyncio
import concurrent.futures
import os
import threading
import time
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

STOP_CHECK_SECS = 0.15

# By process id: a forked child inherits its parent's loop without the thread. It must not let go of that
# loop either, since cleaning it up would disturb sockets that the parent still uses.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


class Stopped(Exception):
    """The caller's stop signal was set, and the work was abandoned."""


def shared_loop() -> asyncio.AbstractEventLoop:
    pid = os.getpid()
    if pid not in _loops:
        loop = asyncio.new_event_loop()
        # setdefault picks one winner without a lock, which a fork could inherit in its locked state.
        if _loops.setdefault(pid, loop) is loop:
            threading.Thread(target=loop.run_forever, name="tareas-event-loop", daemon=True).start()
        else:
            loop.close()
    return _loops[pid]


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


def wait(future: concurrent.futures.Future[T], *, timeout: float, stop: threading.Event) -> T:
    deadline = time.monotonic() + timeout
    while not concurrent.futures.wait([future], min(STOP_CHECK_SECS, deadline - time.monotonic())).done:
        if stop.is_set():
            raise Stopped
        if time.monotonic() >= deadline:
            raise TimeoutError
    return future.result()
