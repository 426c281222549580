"""PostgreSQL, reached directly or through a pooler such as PgBouncer."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import psycopg
from psycopg.errors import DiskFull, ReadOnlySqlTransaction
from sqlalchemy import Connection, NullPool, create_engine, event

from tareas.store.engine.backend import WAKE_CHANNEL, Backend, PollingWatch, Watch, driver_of, first_line
from tareas.store.engine.pool import Pool
from tareas.store.engine.postgres_instants import InstantLoader
from tareas.store.engine.postgres_url import read_url

# A process frozen inside a transaction holds its locks for this long at most.
IDLE_TRANSACTION_SECS = 10
_POLL_SECS = 0.1

_SETTINGS = (
    f"set_config('idle_in_transaction_session_timeout', '{IDLE_TRANSACTION_SECS}s', {{local}}), "
    "set_config('timezone', 'UTC', {local})"
)
_BEGIN = "BEGIN; SELECT clock_timestamp()"
# A pooler may give each transaction another session, which other programs use too.
_BEGIN_WITH_SETTINGS = f"{_BEGIN}, {_SETTINGS.format(local='true')}"

_READ_ONLY = (
    "the server is read-only, as a standby is, or one that its host has locked for lack of space. "
    "Make it writable, or name the primary in the URL."
)
_FULL = "the server's disk is full. Free some space there."


class Postgres(Backend):
    errors = (psycopg.Error,)

    def __init__(self, url: str, connections: int) -> None:
        self.engine = create_engine(read_url(url), poolclass=NullPool, hide_parameters=True)
        # Ahead of SQLAlchemy's own first statements.
        event.listen(self.engine, "connect", _prepare, insert=True)
        self._pool = Pool(self.engine, connections)

    @contextmanager
    def connection(self, *, writes: bool, urgent: bool) -> Iterator[Connection]:
        with self._pool.lend(urgent=urgent) as connection:
            try:
                yield connection
            except BaseException as error:
                if isinstance(getattr(error, "orig", None), ReadOnlySqlTransaction):
                    self._look_for_primary(connection)
                raise

    def begin(self, connection: Connection, *, writes: bool) -> datetime:
        try:
            return _begin(connection)
        except psycopg.Error:
            # A restart or a failover may have closed the connection while it was idle.
            connection.invalidate()
            connection.rollback()
            return _begin(connection)

    def obstacle(self, connection: Connection) -> str | None:
        if connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "off":
            return self._recent_refusal()
        connection.commit()
        self._look_for_primary(connection)
        return _READ_ONLY

    def explain(self, error: BaseException) -> str:
        if isinstance(error, ReadOnlySqlTransaction):
            return _READ_ONLY
        if isinstance(error, DiskFull):
            return self._remember_refusal(_FULL)
        attempts = re.findall(
            r"^- host: '(.*?)', port: '?(\w*)'?, hostaddr: .*?: (.*)", str(error), re.MULTILINE
        )
        if len({attempt[:2] for attempt in attempts}) > 1:
            causes = (f"{host}:{port}: {cause.rpartition('failed: ')[2]}" for host, port, cause in attempts)
            return f"none of its servers takes writes ({'; '.join(dict.fromkeys(causes))})."
        return first_line(error)

    def watch(self) -> Watch:
        connection = self.engine.connect()
        try:
            driver = driver_of(connection)
            if not connection.info["pooled"]:
                return _Listener(connection, driver)
            # LISTEN belongs to a session. The snapshot changes whenever a transaction that wrote has ended.
            snapshot = "SELECT txid_current_snapshot()::text"
            return PollingWatch(
                lambda: driver.execute(snapshot).fetchone(), _POLL_SECS, connection.invalidate
            )
        except BaseException:
            connection.invalidate()
            raise

    def close(self) -> None:
        self._pool.close()

    def _look_for_primary(self, connection: Connection) -> None:
        """The next connection goes to whichever server takes writes by then."""
        connection.invalidate()
        self._pool.close()


class _Listener(Watch):
    def __init__(self, connection: Connection, driver: Any) -> None:
        self._connection, self._driver = connection, driver
        self._driver.execute(f"LISTEN {WAKE_CHANNEL}")

    def wait(self, seconds: float) -> bool:
        if not list(self._driver.notifies(timeout=seconds, stop_after=1)):
            return False
        # One look at the tables answers every notice that has arrived.
        list(self._driver.notifies(timeout=0))
        return True

    def close(self) -> None:
        self._connection.invalidate()


def _prepare(connection: Any, entry: Any) -> None:
    # A transaction says BEGIN itself, in the round trip that reads the clock.
    connection.autocommit = True
    # A pooler makes up the process id that it greets a client with.
    [serving] = connection.execute("SELECT pg_backend_pid()").fetchone()
    pooled = entry.info["pooled"] = serving != connection.info.backend_pid
    if pooled:
        connection.prepare_threshold = None
    else:
        connection.execute(f"SELECT {_SETTINGS.format(local='false')}")
    connection.adapters.register_loader("timestamptz", InstantLoader)


def _begin(connection: Connection) -> datetime:
    connection.begin()
    driver = driver_of(connection)
    cursor = driver.execute(_BEGIN_WITH_SETTINGS if connection.info["pooled"] else _BEGIN, prepare=False)
    cursor.nextset()
    now: datetime = cursor.fetchone()[0]
    return now.astimezone(UTC)
