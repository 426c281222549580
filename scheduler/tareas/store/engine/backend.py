"""What SQLite and PostgreSQL each do in their own way."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Engine

WAKE_CHANNEL = "tareas"
# Some faults show only when a write fails. They are reported for this long after the last such failure.
_REFUSAL_SECS = 30


class Watch(ABC):
    """Notices other processes' commits."""

    @abstractmethod
    def wait(self, seconds: float) -> bool:
        """Sleep for up to `seconds`. True if something may have changed since the last call."""

    @abstractmethod
    def close(self) -> None: ...


class PollingWatch(Watch):
    """`version` gives something that differs after every commit."""

    def __init__(self, version: Callable[[], object], every_secs: float, close: Callable[[], None]) -> None:
        self._version, self._every_secs, self._close = version, every_secs, close
        self._seen = version()

    def wait(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            # Sleeping first keeps a stream of commits from making beat spin.
            time.sleep(max(0, min(self._every_secs, deadline - time.monotonic())))
            before, self._seen = self._seen, self._version()
            if self._seen != before:
                return True
            if time.monotonic() >= deadline:
                return False

    def close(self) -> None:
        self._close()


class Backend(ABC):
    engine: Engine
    # The driver's exception classes. Statements that bypass SQLAlchemy raise these.
    errors: tuple[type[Exception], ...]
    path: Path | None = None
    _refusal: tuple[str, float] | None = None

    @abstractmethod
    def connection(self, *, writes: bool, urgent: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def begin(self, connection: Connection, *, writes: bool) -> datetime:
        """Returns the database's time."""

    def commit(self, connection: Connection, *, writes: bool) -> None:
        connection.commit()

    @abstractmethod
    def obstacle(self, connection: Connection) -> str | None:
        """Why a write would fail, as far as can be told without one."""

    @abstractmethod
    def explain(self, error: BaseException) -> str:
        """The cause of a failure, in the words of `obstacle` where it is one of those."""

    @abstractmethod
    def watch(self) -> Watch: ...

    @abstractmethod
    def close(self) -> None: ...

    def _remember_refusal(self, cause: str) -> str:
        self._refusal = cause, time.monotonic() + _REFUSAL_SECS
        return cause

    def _recent_refusal(self) -> str | None:
        return self._refusal[0] if self._refusal and time.monotonic() < self._refusal[1] else None


def driver_of(connection: Connection) -> Any:
    return connection.connection.driver_connection


def first_line(error: BaseException) -> str:
    return str(error.args[0] if error.args else error).strip().partition("\n")[0]
