"""One transaction, on either database."""

from collections.abc import Hashable, Mapping, Sequence
from enum import IntEnum
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, text

from tareas.store.engine import compiled
from tareas.store.engine.backend import WAKE_CHANNEL, Backend

_WAKE = text(f"NOTIFY {WAKE_CHANNEL}")
_LOCK = text("SELECT pg_advisory_xact_lock(1952543333, :purpose)")


class Purpose(IntEnum):
    """Work that only one transaction at a time may do."""

    MIGRATE = 1
    SYNC = 2
    AGENT_CREATE = 3
    KEYED_REQUEST = 4
    PEOPLE = 5
    SHARING = 6
    TROUBLES = 7
    SUMMARISE = 8
    CHAINS = 9


class Transaction:
    def __init__(self, backend: Backend, connection: Connection, *, writes: bool) -> None:
        self._backend, self.connection, self._writes = backend, connection, writes
        self.postgres = connection.dialect.name == "postgresql"
        # The database's clock, read once, so that hosts need not agree on the time.
        self.now = backend.begin(connection, writes=writes)
        self._deferred: dict[Hashable, tuple[str, Executable, dict[str, Any]]] = {}

    def execute(
        self, statement: Executable, values: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None
    ) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, values)

    def run(self, statement: Executable, values: Mapping[str, Any]) -> list[Any] | None:
        """A cheaper `execute`, for a statement that is made once and takes no list. Returns its first row."""
        return compiled.run(self.connection, statement, values)

    def defer(
        self, statement: Executable, values: dict[str, Any], *, key: Hashable, row: str
    ) -> dict[str, Any]:
        """Keep a write to a `row` that many tasks share for the end, so that it is locked briefly.

        Only the first write with this `key` is kept. Returns its values, which the caller may still change.
        """
        return self._deferred.setdefault(key, (row, statement, values))[2]

    def write_deferred(self) -> None:
        """In the order of their rows' names, so that two transactions cannot deadlock."""
        deferred, self._deferred = self._deferred, {}
        for _, statement, values in sorted(deferred.values(), key=lambda write: write[0]):
            self.run(statement, values)

    def wake_beat(self) -> None:
        """Tell beat, on commit, that there is something new to do. On SQLite every commit does."""
        if self.postgres:
            self.defer(_WAKE, {}, key=WAKE_CHANNEL, row=WAKE_CHANNEL)

    def lock_all(self, purpose: Purpose) -> None:
        """What follows waits for every other transaction that has the same purpose."""
        if self.postgres:
            self.execute(_LOCK, {"purpose": int(purpose)})

    def commit(self) -> None:
        self.write_deferred()
        self._backend.commit(self.connection, writes=self._writes)
