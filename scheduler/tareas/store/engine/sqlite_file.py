"""Notices that a SQLite file was deleted or replaced while in use, and then refuses to go on.

A connection would keep writing to the old file, where nobody finds its rows.
"""

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

_MISSING = (
    "its file was deleted, moved or emptied while Tareas was using it. Put it back. Or stop Tareas, remove "
    "the -wal and -shm files, and then run `tareas restore FILE`, or start it with an empty database."
)
_REPLACED = (
    "its file, or the -wal or -shm file beside it, was deleted or replaced while Tareas was using it. "
    "Stop every Tareas process, and start them again."
)
_OVERWRITTEN = (
    "another program rewrote its file while Tareas was using it. Stop Tareas. If a file was copied over it, "
    "remove it with its -wal and -shm, and copy that file again. Then start Tareas."
)
_SMALLEST_PAGE = 512
# The `application_id` of a file that pruning has made smaller.
SHRINKS = 0x54617265
# The stamp has 31 bits, and counts seconds from 2026.
_FIRST_SECOND = 1_767_225_600


class _Header(NamedTuple):
    stamp: int = 0
    schema_version: int = 0
    application_id: int = 0


class FileGoneError(Exception):
    pass


class FileConnection(sqlite3.Connection):
    # Of the -wal and -shm files that it has open.
    log_inodes: list[int | None]
    # `total_changes` when it last committed.
    committed_changes = 0


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self._log = [Path(f"{self.path}{suffix}") for suffix in ("-wal", "-shm")]
        self._seen: os.stat_result | None = None
        self._header, self._stamped = _Header(), 0
        # Once set, this process never uses the file again.
        self._fault: str | None = None

    def connect(self, open_file: Callable[[], FileConnection]) -> FileConnection:
        if fault := self._fault or self._look():
            raise FileGoneError(fault)
        connection = open_file()
        connection.log_inodes = [*map(_inode, self._log)]
        if not self._seen:
            self._seen, self._header = _stat(self.path), self._read_header() or _Header()
        return connection

    def stamp(self, connection: FileConnection) -> None:
        """Before a commit. The header then tells when the rows last changed, which shows up an old copy."""
        second = (int(time.time()) - _FIRST_SECOND) % 2**31
        if connection.total_changes != connection.committed_changes and second != self._stamped:
            [(stamp,)] = connection.execute("PRAGMA user_version").fetchall()
            if second > stamp:
                connection.execute(f"PRAGMA user_version = {second}")
            self._stamped = second
        connection.committed_changes = connection.total_changes

    def require_same(self, connection: FileConnection) -> None:
        fault = self._look()
        if not fault and connection.log_inodes != [*map(_inode, self._log)]:
            fault = self._fault = _REPLACED
        if fault in (_MISSING, _REPLACED):
            self._save_log(connection, remove=fault == _REPLACED)
        if fault := self._fault or fault:
            raise FileGoneError(fault)

    def _look(self) -> str | None:
        before, known, has_log, now = self._seen, self._header, _inode(self._log[0]), _stat(self.path)
        if now is None or not (before or now.st_size):
            # A write-ahead log without its database means that the file was deleted, so do not make an empty
            # one.
            return _MISSING if before or has_log else None
        if before and now.st_ino != before.st_ino:
            self._fault = _REPLACED
            return _REPLACED
        if not before or (now.st_size, now.st_mtime_ns) == (before.st_size, before.st_mtime_ns):
            return None
        # `cp` keeps the inode. A backup ends in a checksum, and only VACUUM and pruning shrink the file.
        header = self._read_header()
        cut = not now.st_size or (now.st_size != before.st_size and now.st_size % _SMALLEST_PAGE)
        shrunk = header and now.st_size < before.st_size and header.schema_version <= known.schema_version
        pruned = header and header.application_id == SHRINKS
        if cut or (shrunk and not pruned) or (header and header.stamp < known.stamp):
            self._fault = _OVERWRITTEN
            return _OVERWRITTEN
        if header:
            # The first version stays, since VACUUM changes it some time before the size.
            self._seen, self._header = now, known._replace(stamp=header.stamp)
        return None

    def _read_header(self) -> _Header | None:
        """Of the file without its log. Through SQLite, since closing a file drops our locks on it."""
        address = f"{self.path.as_uri()}?immutable=1"
        # A checkpoint that is under way can leave it unreadable.
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, uri=True)) as bare:
            names = ("user_version", "schema_version", "application_id")
            return _Header(*(bare.execute(f"PRAGMA {name}").fetchone()[0] for name in names))
        return None

    def _save_log(self, connection: FileConnection, *, remove: bool) -> None:
        """Write the log into the old database file, wherever that is now.

        If left here, it would damage the new file.
        """
        with suppress(sqlite3.Error):
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        for path, inode in zip(self._log, connection.log_inodes, strict=True):
            if remove and _inode(path) == inode:
                with suppress(OSError):
                    path.unlink()


def _inode(path: Path) -> int | None:
    return stat.st_ino if (stat := _stat(path)) else None


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except OSError:
        return None
