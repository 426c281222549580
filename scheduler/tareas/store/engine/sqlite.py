"""SQLite: one file, shared by the processes of one host."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, create_engine, event, make_url

from tareas.errors import ConfigError
from tareas.fair_lock import FairLock
from tareas.store.engine import disk
from tareas.store.engine.backend import Backend, PollingWatch, Watch, driver_of, first_line
from tareas.store.engine.pool import Pool
from tareas.store.engine.sqlite_file import FileConnection, FileGoneError, SqliteFile
from tareas.text.private_files import make_private

# The first with RETURNING.
OLDEST_VERSION = (3, 35)
BUSY_SECS = 30
_MOST_CONNECTIONS = 9
_POLL_SECS = 0.02
_CREATING = threading.Lock()

_DAMAGED = (
    "its file is damaged, or is not a database. "
    "Stop Tareas, move the file and its -wal and -shm away, and run `tareas restore FILE`."
)
_REFUSED = "the disk refused a write: it is full or failing, or a quota or a limit on file size was reached."


class Sqlite(Backend):
    errors = (sqlite3.DatabaseError, FileGoneError)

    def __init__(self, url: str) -> None:
        require_version()
        parsed = make_url(url).set(drivername="sqlite")
        if parsed.database in (None, "", ":memory:"):
            raise ConfigError(
                ["The database URL names no file. Beat and workers cannot share a memory database."]
            )
        name = os.path.expanduser(parsed.database or "")  # noqa: PTH111
        self.path = Path(name.removeprefix("file:") if "uri" in parsed.query else name).absolute()
        self._file = file = SqliteFile(self.path)
        self.engine = create_engine(parsed.set(database=name), poolclass=NullPool, hide_parameters=True)

        @event.listens_for(self.engine, "do_connect")
        def connect(_dialect: object, _entry: object, arguments: list[str], options: dict[str, Any]) -> Any:
            return file.connect(partial(_open, arguments[0], file.path, uri=options.get("uri", False)))

        self._pool = Pool(self.engine, _MOST_CONNECTIONS)
        # SQLite makes a blocked writer sleep and poll. Threads of one process can simply take turns.
        self._write_turn = FairLock()

    @contextmanager
    def connection(self, *, writes: bool, urgent: bool) -> Iterator[Connection]:
        with self._write_turn if writes else nullcontext(), self._pool.lend(urgent=urgent) as connection:
            yield connection

    def begin(self, connection: Connection, *, writes: bool) -> datetime:
        driver = driver_of(connection)
        self._file.require_same(driver)
        if not writes:
            connection.exec_driver_sql("BEGIN")
            return datetime.now(UTC)
        # SQLite's own wait looks ten times a second, and so can miss every gap that a busy worker leaves.
        connection.begin()
        driver.execute("PRAGMA busy_timeout = 0")
        try:
            # Under WAL, a transaction that reads and only then asks for the write lock can fail at once.
            _insist(driver, "BEGIN IMMEDIATE")
        finally:
            driver.execute(f"PRAGMA busy_timeout = {BUSY_SECS * 1000:.0f}")
        return datetime.now(UTC)

    def commit(self, connection: Connection, *, writes: bool) -> None:
        try:
            if writes:
                self._file.stamp(driver_of(connection))
            connection.commit()
        except BaseException:
            # SQLAlchemy takes a failed commit for the end of the transaction, which SQLite may not.
            if not connection.invalidated:
                driver_of(connection).rollback()
            raise
        if writes:
            self._file.require_same(driver_of(connection))

    def obstacle(self, connection: Connection) -> str | None:
        return disk.obstacle(self._file.path) or self._recent_refusal()

    def explain(self, error: BaseException) -> str:
        code = getattr(error, "sqlite_errorcode", 0)
        if code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return self._remember_refusal(_DAMAGED)
        refused = code & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
        unwritable = code & 0xFF in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
        if (refused or unwritable) and (obstacle := disk.obstacle(self._file.path)):
            return obstacle
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE):
            return self._remember_refusal(_REFUSED)
        if code & 0xFF == sqlite3.SQLITE_READONLY:
            # A connection that was opened while the file was read-only stays so.
            self._pool.close()
        return first_line(error)

    def watch(self) -> Watch:
        # Each connection counts versions in its own way, so this keeps to one.
        connection = self.engine.connect()
        driver = driver_of(connection)

        def version() -> object:
            self._file.require_same(driver)
            return driver.execute("PRAGMA data_version").fetchone()

        return PollingWatch(version, _POLL_SECS, connection.close)

    def close(self) -> None:
        self._pool.close()


def require_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        raise ConfigError(
            [
                f"This Python has SQLite {sqlite3.sqlite_version}, and Tareas needs "
                f"{'.'.join(map(str, OLDEST_VERSION))} or later. Use a Python with a newer one, "
                "or set TAREAS_DATABASE_URL to a PostgreSQL database."
            ]
        )


def read_damaged_text(connection: sqlite3.Connection) -> None:
    """One damaged cell must not hide the other rows of a result."""
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")


def _keep_private(path: Path) -> None:
    """SQLite would make it readable by all. It gives a new -wal and -shm the mode of the database."""
    # Closing a file drops this process's locks on it, so no other thread may have opened it by then.
    with _CREATING, suppress(OSError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    for suffix in ("", "-wal", "-shm"):
        make_private(Path(f"{path}{suffix}"))


def _open(name: str, path: Path, *, uri: bool) -> FileConnection:
    _keep_private(path)
    connection = sqlite3.connect(
        name, BUSY_SECS, isolation_level=None, check_same_thread=False, factory=FileConnection, uri=uri
    )
    try:
        if not path.exists() or not path.stat().st_size:
            # It lets pruning give space back, and can only be chosen before anything is written.
            _insist(connection, "PRAGMA auto_vacuum = INCREMENTAL")
        # This statement ignores the busy timeout when several processes open a new file together.
        _insist(connection, "PRAGMA journal_mode = WAL")
        read_damaged_text(connection)
        # The journal has to survive a power cut, or a command could be repeated.
        connection.execute("PRAGMA synchronous = FULL")
        # On macOS an ordinary fsync leaves the data in the drive's cache. Other systems ignore this.
        connection.execute("PRAGMA fullfsync = ON")
        # A batch of runs touches pages all over the indexes, more than the default 2 MB holds.
        connection.execute("PRAGMA cache_size = -32000")
        # A new file has no log until it is first read.
        connection.execute("PRAGMA schema_version").fetchall()
    except BaseException:
        connection.close()
        raise
    return connection


def _insist(connection: sqlite3.Connection, statement: str) -> None:
    deadline = time.monotonic() + BUSY_SECS
    while True:
        try:
            connection.execute(statement)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.002)
        else:
            return
