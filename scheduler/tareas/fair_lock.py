"""A lock that threads get in the order in which they asked.

On a busy machine, `threading.Lock` can pass over one thread for longer than a lease lasts.
"""

import threading
from collections import deque
from collections.abc import Callable


class FairLock:
    def __init__(
        self, wait_secs: float | None = None, too_long: Callable[[], Exception] = TimeoutError
    ) -> None:
        """A thread that has waited for `wait_secs` raises `too_long()`."""
        self._wait_secs, self._too_long = wait_secs, too_long
        self._guard = threading.Lock()
        # The first one holds the lock.
        self._line: deque[threading.Event] = deque()

    def __enter__(self) -> None:
        turn = threading.Event()
        try:
            with self._guard:
                self._line.append(turn)
                if self._line[0] is turn:
                    return
            if not turn.wait(self._wait_secs):
                raise self._too_long()
        except BaseException:
            self._leave(turn)
            raise

    def __exit__(self, *_: object) -> None:
        self._leave(self._line[0])

    def _leave(self, turn: threading.Event) -> None:
        with self._guard:
            if turn in self._line:
                self._line.remove(turn)
            if self._line:
                self._line[0].set()
