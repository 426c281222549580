"""One of beat's jobs. Its faults are logged and remembered, and leave the other jobs working."""

import logging
import math
import time
from collections.abc import Callable

from tareas.errors import StatementError, UnavailableError
from tareas.service.logs import ErrorLog

log = logging.getLogger(__name__)

# The pause after a failure. Each try may wait for a locked row, and no task fires meanwhile.
_REST_SECS = 1.0
_LASTING_SECS = 15.0
# A job counts as working again after this long without a failure. A failing job is retried sooner than that.
_OVER_SECS = 10.0


def is_outage(error: Exception) -> bool:
    return isinstance(error, UnavailableError) and not isinstance(error, StatementError)


class Job(ErrorLog):
    def __init__(self, name: str) -> None:
        super().__init__(log, f"Beat's {name} failed: ")
        self._cause = ""
        self._first_failed_at = self._last_failed_at = self._rest_until = -math.inf

    def run(self, work: Callable[[], bool | None]) -> bool:
        """True if it got something done. Only the loss of the database is raised."""
        if time.monotonic() < self._rest_until:
            return False
        before, done = self._last_failed_at, False
        try:
            done = bool(work())
        except Exception as error:
            if is_outage(error):
                raise
            self.report(error)
        if not done and self._last_failed_at != before:
            self._rest_until = time.monotonic() + _REST_SECS
        return done

    def report(self, error: Exception) -> None:
        super().report(error)
        now = time.monotonic()
        if now - self._last_failed_at > _OVER_SECS:
            self._first_failed_at = now
        self._cause, self._last_failed_at = str(error).partition("\n")[0][:500], now

    @property
    def lasting_fault(self) -> str | None:
        lasts = self._last_failed_at - self._first_failed_at >= _LASTING_SECS
        return self._cause if lasts and time.monotonic() - self._last_failed_at <= _OVER_SECS else None
