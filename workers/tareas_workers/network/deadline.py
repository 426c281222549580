"""The one time limit of a fetch, from the first look-up to the last line of text."""

import threading
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

T = TypeVar("T")

# A threading.Event cannot wake an event loop.
_POLL_SECS = 0.05


class ExpiredError(Exception):
    """The time ran out, or the run was stopped."""


class Deadline:
    def __init__(self, seconds: float, stopped: threading.Event) -> None:
        self._end = time.monotonic() + seconds
        self._stopped = stopped

    @property
    def left(self) -> float:
        return 0 if self._stopped.is_set() else max(0, self._end - time.monotonic())

    def check(self) -> None:
        if not self.left:
            raise ExpiredError

    def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Cancels the work at the deadline. A socket's timeout would start afresh with each byte."""
        self.check()
        return anyio.run(self._race, work)

    async def _race(self, work: Callable[[], Awaitable[T]]) -> T:
        failure: Exception = ExpiredError()
        async with anyio.create_task_group() as group:
            group.start_soon(self._cancel_at_the_end, group.cancel_scope)
            try:
                return await work()
            except Exception as error:
                # Raised in here, it would come out wrapped in a group.
                failure = error
            finally:
                group.cancel_scope.cancel()
        raise failure

    async def _cancel_at_the_end(self, scope: anyio.CancelScope) -> None:
        while left := self.left:
            await anyio.sleep(min(left, _POLL_SECS))
        scope.cancel()
