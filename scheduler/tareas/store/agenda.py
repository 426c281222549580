"""When beat next has something to do, and how it hears of a change before then."""

import time
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, ScalarSelect, bindparam, select

from tareas.store.database import WAKE_CHANNEL, Database, Transaction
from tareas.store.schema import approvals, deliveries, runs, tasks

_SQLITE_POLL_SECS = 0.02


class Agenda(NamedTuple):
    """The earliest time at which each kind of work falls due."""

    fire: datetime | None
    publish: datetime | None
    lease: datetime | None
    approval: datetime | None
    overdue: datetime | None
    delivery: datetime | None


def _earliest(column: ColumnElement[datetime], *which: ColumnElement[bool]) -> ScalarSelect[datetime]:
    return select(column).where(column.is_not(None), *which).order_by(column).limit(1).scalar_subquery()


_AGENDA = select(
    _earliest(tasks.c.next_run_at, tasks.c.seq.not_in(bindparam("set_aside", expanding=True))),
    _earliest(runs.c.ready_at),
    _earliest(runs.c.lease_until),
    _earliest(approvals.c.alarm_at),
    _earliest(tasks.c.overdue_at),
    _earliest(deliveries.c.not_before, deliveries.c.channel.not_in(bindparam("busy", expanding=True))),
)


def read(tx: Transaction, set_aside: Collection[int], busy_channels: Collection[str]) -> Agenda:
    return Agenda(*tx.execute(_AGENDA, {"set_aside": list(set_aside), "busy": list(busy_channels)}).one())


class Changes:
    """A connection of its own that notices other processes' commits."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: Any = None
        self._version = 0

    def wait(self, seconds: float) -> bool:
        """Sleep for up to `seconds`. True if something may have changed since the last call."""
        try:
            if self._connection is None:
                self._connect()
                return True
            return self._notified(seconds) if self._database.postgres else self._version_moved(seconds)
        except Exception:
            # Whatever is wrong with the database, the next tick meets it and reports it.
            self.close()
            time.sleep(seconds)
            return True

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(Exception):
                connection.close()

    def _connect(self) -> None:
        pooled = self._database.engine.raw_connection()
        self._connection = pooled.driver_connection
        pooled.detach()
        # Collecting the wrapper would close the connection.
        self._pooled = pooled
        if self._database.postgres:
            self._connection.autocommit = True
            self._connection.execute(f"LISTEN {WAKE_CHANNEL}")
        else:
            self._version_moved(0)

    def _notified(self, seconds: float) -> bool:
        if not list(self._connection.notifies(timeout=seconds, stop_after=1)):
            return False
        # One look at the tables answers every notice that has arrived.
        list(self._connection.notifies(timeout=0))
        return True

    def _version_moved(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            # Sleeping first keeps a stream of commits from making beat spin.
            time.sleep(max(0, min(_SQLITE_POLL_SECS, deadline - time.monotonic())))
            seen, self._version = self._version, self._connection.execute("PRAGMA data_version").fetchone()[0]
            if self._version != seen:
                return True
            if time.monotonic() >= deadline:
                return False
