"""Brings a database up to the present schema, once no older process uses it."""

import fcntl
import logging
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from tareas.errors import UnavailableError
from tareas.store.engine.backend import first_line
from tareas.store.engine.database import Database, Purpose, Transaction
from tareas.store.engine.format_check import VERSION_TABLE, FormatError, newer_format
from tareas.store.upkeep import older_processes, sqlite_space, upgrade_copy

HEAD = "0035"
# A new process that starts at the same moment has a SQLite file open briefly.
_PATIENCE_SECS = 2.0
# To PostgreSQL, a transaction stands idle while Python works on its rows.
LONG_WORK = "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '10min'"

log = logging.getLogger(__name__)

Say = Callable[[str], None]


class NewerFormatError(Exception):
    """Its argument is the format."""


class OlderProcessesError(FormatError):
    pass


def migrate(database: Database, say: Say = log.warning, home: Callable[[], Path] | None = None) -> None:
    """A SQLite file is first copied into the home, which no sandbox can read, or else beside itself."""
    with database.read() as tx:
        found = revision(tx.connection)
    if found and found > HEAD:
        raise newer_format(database.label, found)
    if found != HEAD:
        if found and database.file:
            # New processes wait with the file closed, or each would take the others for old ones.
            database.close()
        # Before the write lock is taken: on PostgreSQL a transaction may not stand idle for long.
        import alembic.command  # noqa: F401

        if found and database.file:
            _upgrade_file(database, database.file, home() if home else database.file.parent, say)
        else:
            with database.write() as tx:
                migrate_within(tx, database, say)
    database.format_check.expected = HEAD


def migrate_within(tx: Transaction, database: Database, say: Say = log.warning) -> None:
    tx.lock_all(Purpose.MIGRATE)
    if (found := revision(tx.connection)) and found < HEAD:
        _require_alone(tx, database)
        say(f"Upgrading the database from format {found} to {HEAD}. If this is stopped, nothing is changed.")
        if tx.postgres:
            tx.connection.exec_driver_sql(LONG_WORK)
    steps = count(1)

    def report(**_: object) -> None:
        if found:
            say(f"Upgrading the database: step {next(steps)} of {int(HEAD) - int(found)} is done.")

    try:
        upgrade(tx.connection, report)
    except NewerFormatError as newer:
        raise newer_format(database.label, str(newer)) from None


def upgrade(connection: Connection, after_each: Callable[..., None] | None = None) -> None:
    if (found := revision(connection)) == HEAD:
        return
    if found and found > HEAD:
        raise NewerFormatError(found)

    # Alembic takes longer to import than most commands take to run.
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    config.attributes.update(connection=connection, after_each=after_each)
    command.upgrade(config, "head")


def revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    return connection.execute(text(f"SELECT version_num FROM {VERSION_TABLE}")).scalar()


def _require_alone(tx: Transaction, database: Database) -> None:
    deadline = time.monotonic() + (_PATIENCE_SECS if database.file else 0)
    while older := older_processes.find(tx, database.file):
        if time.monotonic() >= deadline:
            raise OlderProcessesError(
                f"The database {database.label} must be upgraded, but an older Tareas still uses it: "
                f"{', '.join(older)}. The upgrade can begin once they have stopped, so stop them, or the "
                "`tareas up` that runs them. One that was killed counts until its heartbeat lapses."
            )
        time.sleep(0.2)


def _upgrade_file(database: Database, file: Path, copies: Path, say: Say) -> None:
    with _turn(database, file):
        with database.read() as tx:
            if (found := revision(tx.connection)) == HEAD:
                return
            # Without the write lock, for which the older processes would have to wait.
            _require_alone(tx, database)
        copy = copies / f"{file.name}.format-{found}"
        say(f"Keeping a copy of the database in {copy}. Delete it once the upgrade has worked.")
        _copy(file, copy)
        with database.write() as tx:
            migrate_within(tx, database, say)
        say("Compacting the database.")
        sqlite_space.allow_shrinking(database)
        say("The database is upgraded.")


@contextmanager
def _turn(database: Database, file: Path) -> Iterator[None]:
    """One process at a time. Each closes the file before the next looks for who has it open."""
    folder = os.open(file.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        database.close()
        os.close(folder)


def _copy(file: Path, copy: Path) -> None:
    draft = copy.with_name(f"{copy.name}.partial")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        with closing(sqlite3.connect(file)) as source, closing(sqlite3.connect(draft)) as target:
            source.backup(target)
            upgrade_copy.hold(target)
        draft.replace(copy)
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else first_line(error)
        raise UnavailableError(
            f"The database was not upgraded, because its copy {copy} could not be written: {cause}. "
            f"It needs {file.stat().st_size / 1024**2:,.0f} MB there."
        ) from None
    finally:
        with suppress(OSError):
            draft.unlink()
