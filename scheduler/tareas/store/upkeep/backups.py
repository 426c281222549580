"""Copies every table into a backup, and back into a database, a row at a time."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, delete, func, literal, select, update

from tareas.errors import ConflictError, InputError
from tareas.store import migrate
from tareas.store.engine.backend import driver_of, first_line
from tareas.store.engine.database import Database, Transaction
from tareas.store.schema import (
    listeners,
    metadata,
    models,
    people,
    processes,
    runs,
    server_logins,
    sessions,
    tasks,
    troubles,
)
from tareas.store.schema.columns import instant_text
from tareas.store.upkeep import backup_file, older_processes

# They describe the processes and the logins of one moment. A session may have been ended since.
_NOT_RESTORED = (processes, sessions, server_logins, troubles, models)
# A database in which only these have rows is empty.
_TRANSIENT = (*_NOT_RESTORED, listeners)
# The driver would hold all that the server has not yet taken of one COPY.
_COPY_BYTES = 4 * 1024**2

Row = Sequence[Any]


class Contents(NamedTuple):
    tasks: int
    runs: int
    people: int


def write(database: Database, path: Path) -> Contents:
    with backup_file.writing(path) as draft:
        (_dump_postgres if database.postgres else _dump_sqlite)(database, draft)
        with backup_file.opened(draft, writable=False) as written:
            return _contents(written)


@contextmanager
def restoring(
    database: Database,
    path: Path,
    scratch: Path,
    before_replacing: Callable[[Transaction, dict[str, int]], None] | None = None,
) -> Iterator[tuple[Transaction, Contents]]:
    """Loads the backup, and leaves the transaction open for the block.

    A database that has rows is refused, unless there is `before_replacing`, which gets a last look at them,
    and the attempt of each run that is unfinished in the backup.
    """
    if database.file and database.file.exists() and path.exists() and path.samefile(database.file):
        raise InputError(f"{path} is the database itself. Name a backup.")
    with backup_file.reading(path, scratch) as source, database.write() as tx:
        if tx.postgres:
            tx.connection.exec_driver_sql(migrate.LONG_WORK)
        migrate.migrate_within(tx, database)
        if _has_rows(tx):
            if not before_replacing:
                raise ConflictError(
                    f"The database {database.label} is not empty. Nothing was restored. Stop Tareas and add "
                    "--replace, which keeps a backup of it and allows nothing that it no longer allows."
                )
            _require_stopped(tx, database)
            unfinished = source.execute(select(runs.c.id, runs.c.attempt).where(runs.c.finished_at.is_(None)))
            before_replacing(tx, {run.id: run.attempt for run in unfinished})
        for table in metadata.sorted_tables:
            if table not in _NOT_RESTORED:
                tx.execute(delete(table))
                _load(tx, table, _rows(source, table, path), path)
        # Nobody holds these leases here.
        tx.execute(update(listeners).values(lease_until=tx.now, connected=False))
        tx.wake_beat()
        yield tx, _contents(source)


def _dump_sqlite(database: Database, draft: Path) -> None:
    with database.read() as tx:
        # It reads one snapshot, and has to be a transaction of its own.
        tx.connection.commit()
        try:
            driver_of(tx.connection).execute("VACUUM INTO ?", [str(draft)])
        except sqlite3.OperationalError:
            with backup_file.blaming_the_draft():
                raise
    # Backups leave the machine, and a service may end a login when it sees an old refresh token again.
    with backup_file.blaming_the_draft(), backup_file.opened(draft, writable=True) as target:
        target.exec_driver_sql("PRAGMA secure_delete = ON")
        target.execute(delete(server_logins))


def _dump_postgres(database: Database, draft: Path) -> None:
    with backup_file.blaming_the_draft(), backup_file.opened(draft, writable=True) as target:
        migrate.upgrade(target)
        with database.read() as tx:
            # The level can only be set before a transaction's first statement.
            tx.connection.commit()
            tx.connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ; {migrate.LONG_WORK}")
            for table in (each for each in metadata.sorted_tables if each is not server_logins):
                stream = driver_of(tx.connection).cursor().stream(_select(table))
                try:
                    _insert(target, table, (list(map(_for_sqlite, row)) for row in stream))
                finally:
                    stream.close()


def _for_sqlite(value: object) -> object:
    return instant_text(value) if isinstance(value, datetime) else value


def _has_rows(tx: Transaction) -> bool:
    """Also keeps other writers out, from here on."""
    if tx.postgres:
        tx.connection.exec_driver_sql(f"LOCK TABLE {', '.join(metadata.tables)} IN EXCLUSIVE MODE")
    lasting = (table for table in metadata.sorted_tables if table not in _TRANSIENT)
    return any(tx.execute(select(literal(1)).select_from(table).limit(1)).first() for table in lasting)


def _require_stopped(tx: Transaction, database: Database) -> None:
    if users := older_processes.find(tx, database.file):
        raise ConflictError(
            f"The database {database.label} is in use by {', '.join(users)}. Nothing was restored. "
            "Stop Tareas first. A process that was killed counts until its heartbeat lapses."
        )


def _rows(source: Connection, table: Table, path: Path) -> Iterator[Row]:
    try:
        yield from iter(driver_of(source).execute(_select(table)).fetchone, None)
    except sqlite3.Error as error:
        raise InputError(f"{path} is damaged: {first_line(error)}. Nothing was restored.") from None


def _load(tx: Transaction, table: Table, rows: Iterator[Row], path: Path) -> None:
    driver = tx.connection.dialect.loaded_dbapi
    try:
        if tx.postgres:
            _copy(tx, table, rows)
        else:
            _insert(tx.connection, table, rows)
    except (driver.IntegrityError, driver.DataError) as error:
        raise InputError(
            f"{path} has a damaged row in {table.name}: {first_line(error)}. Nothing was restored."
        ) from None


def _insert(target: Connection, table: Table, rows: Iterable[Row]) -> None:
    places = ", ".join("?" for _ in table.columns)
    driver_of(target).executemany(f"INSERT INTO {table.name} ({_names(table)}) VALUES ({places})", rows)


def _copy(tx: Transaction, table: Table, rows: Iterator[Row]) -> None:
    """PostgreSQL reads SQLite's forms of times and switches as they are."""
    for first in rows:
        with (
            driver_of(tx.connection).cursor().copy(f"COPY {table.name} ({_names(table)}) FROM STDIN") as copy
        ):
            room = _COPY_BYTES
            for row in chain([first], rows):
                copy.write_row(row)
                room -= sum(len(value) if isinstance(value, str | bytes) else 8 for value in row)
                if room < 0:
                    break
    if (serial := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        # A rollback does not undo this, so it must never go back behind the rows that are being replaced.
        tx.execute(select(func.setval(sequence, func.greatest(func.max(serial), func.nextval(sequence)))))
    tx.connection.exec_driver_sql(f"ANALYZE {table.name}")


def _contents(connection: Connection) -> Contents:
    counts = (select(func.count()).select_from(table) for table in (tasks, runs, people))
    return Contents(*(connection.execute(count).scalar_one() for count in counts))


def _select(table: Table) -> str:
    # Unless it is qualified, SQLite takes the quoted name of a missing column for text.
    return f"SELECT {_names(table, f'{table.name}.')} FROM {table.name}"


def _names(table: Table, prefix: str = "") -> str:
    return ", ".join(f'{prefix}"{column.name}"' for column in table.columns)
