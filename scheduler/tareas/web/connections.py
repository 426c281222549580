"""Drops clients that stall, so that they cannot use up the server's open files."""

import asyncio
import resource
import time
from contextlib import suppress

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

PATIENCE_SECS = 5
# A large body on a slow line earns more time as it comes, up to a limit.
_BYTES_PER_EXTRA_SEC = 32 * 1024
_MOST_EXTRA_SECS = 30
# asyncio accepts this many connections before any of them can be dropped.
ACCEPTED_AT_ONCE = 8
_AMPLE_FILES = 4096
# For the database, the log and the connections that have only just been accepted.
_SPARE_FILES = 128


def raise_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _AMPLE_FILES if hard == resource.RLIM_INFINITY else min(_AMPLE_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _most_connections() -> int:
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(soft - _SPARE_FILES, soft // 2) if 0 <= soft < _AMPLE_FILES else _AMPLE_FILES - _SPARE_FILES


class ImpatientProtocol(H11Protocol):
    """uvicorn itself waits for ever for a request's head and body."""

    # None while the server has a whole request to answer.
    _waiting_since: float | None = None
    _received = 0
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._follow()
        if len(self.connections) > _most_connections():
            # This one is among them, and goes only if every other is being answered.
            waiting = {
                each: each._waiting_since
                for each in self.connections
                if isinstance(each, ImpatientProtocol) and each._waiting_since is not None
            }
            min(waiting, key=waiting.__getitem__)._drop()

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        super().data_received(data)
        self._follow()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._stop_waiting()
        self._follow()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _follow(self) -> None:
        if self.conn.their_state not in (h11.IDLE, h11.SEND_BODY) or self.transport.is_closing():
            self._stop_waiting()
        elif self._waiting_since is None:
            self._waiting_since = time.monotonic()
            self._timer = self.loop.call_later(PATIENCE_SECS, self._check, self._waiting_since)

    def _check(self, since: float) -> None:
        if self.flow.read_paused or self.conn.they_are_waiting_for_100_continue:
            # It is the server that is slow, as when it waits for the database.
            since = time.monotonic()
        extra = min(self._received // _BYTES_PER_EXTRA_SEC, _MOST_EXTRA_SECS)
        if (left := since + PATIENCE_SECS + extra - time.monotonic()) > 0:
            self._timer = self.loop.call_later(left, self._check, since)
        else:
            self._drop()

    def _drop(self) -> None:
        self._stop_waiting()
        self.transport.close()

    def _stop_waiting(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._waiting_since, self._timer, self._received = None, None, 0
