"""Gives the pages that pruning has freed back to the disk. PostgreSQL's autovacuum does its own."""

import sqlite3
from contextlib import suppress

from tareas.store.engine.backend import driver_of
from tareas.store.engine.database import Database
from tareas.store.engine.sqlite import BUSY_SECS
from tareas.store.engine.sqlite_file import SHRINKS

_INCREMENTAL = 2
# A page may have to be moved, through the log, before the file can be cut.
_PAGES_IN_A_BATCH = 500
# New rows soon fill so few.
_SPARE_PAGES = 250
# Commits alone take the log to half of this.
_USUAL_LOG_PAGES = 2000
_READER_WAIT_MS = 50


def allow_shrinking(database: Database) -> None:
    """Rewrites a file from before 0.2.0. Without room for that, it goes on reusing its free pages."""
    with database.read() as tx:
        tx.connection.commit()
        driver = driver_of(tx.connection)
        if driver.execute("PRAGMA auto_vacuum").fetchone()[0] != _INCREMENTAL:
            with suppress(sqlite3.OperationalError):
                driver.execute(f"PRAGMA auto_vacuum = {_INCREMENTAL}")
                driver.execute("VACUUM")
    empty_log(database)


def shrink(database: Database) -> bool:
    """True if more remains."""
    with database.write() as tx:
        driver = driver_of(tx.connection)
        free, mode = (driver.execute(f"PRAGMA {n}").fetchone()[0] for n in ("freelist_count", "auto_vacuum"))
        if mode != _INCREMENTAL or free <= _SPARE_PAGES:
            return False
        driver.execute(f"PRAGMA application_id = {SHRINKS}")
        # Python's driver takes only the first step of this statement, which frees one page.
        for _ in range(min(free, _PAGES_IN_A_BATCH)):
            driver.execute("PRAGMA incremental_vacuum(1)").close()
        return bool(free > _PAGES_IN_A_BATCH)


def empty_log(database: Database) -> bool:
    """False if a long reader, such as a backup, keeps it large. More deleting would then only add to it."""
    with database.read() as tx:
        tx.connection.commit()
        driver = driver_of(tx.connection)
        # Writers wait for as long as this does.
        driver.execute(f"PRAGMA busy_timeout = {_READER_WAIT_MS}")
        try:
            [(_, logged, moved)] = driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        finally:
            driver.execute(f"PRAGMA busy_timeout = {BUSY_SECS * 1000:.0f}")
        return bool(logged - moved <= _USUAL_LOG_PAGES)
