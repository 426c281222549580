"""Notices that a SQLite file was deleted or replaced while in use, and then refuses to go on.

A connection would keep writing to the old file, where nobody finds its rows.
"""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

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


class FileGoneError(Exception):
    pass


class FileConnection(sqlite3.Connection):
    # Of the -wal and -shm files that it has open.
    log_inodes: list[int | None]


class SqliteFile:
    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self._log = [Path(f"{self.path}{suffix}") for suffix in ("-wal", "-shm")]
        self._seen: os.stat_result | None = None
        # Once set, this process never uses the file again.
        self._fault: str | None = None

    def connect(self, open_file: Callable[[], FileConnection]) -> FileConnection:
        if fault := self._fault or self._look():
            raise FileGoneError(fault)
        connection = open_file()
        connection.log_inodes = [*map(_inode, self._log)]
        self._seen = self._seen or _stat(self.path)
        return connection

    def require_same(self, connection: FileConnection) -> None:
        fault = self._look()
        if not fault and connection.log_inodes != [*map(_inode, self._log)]:
            fault = self._fault = _REPLACED
        if fault in (_MISSING, _REPLACED):
            self._save_log(connection, remove=fault == _REPLACED)
        if fault := self._fault or fault:
            raise FileGoneError(fault)

    def _look(self) -> str | None:
        before, has_log, now = self._seen, _inode(self._log[0]), _stat(self.path)
        if now is None or not (before or now.st_size):
            # A log without its file tells a new process not to make an empty database.
            return _MISSING if before or has_log else None
        if before and now.st_ino != before.st_ino:
            self._fault = _REPLACED
            return _REPLACED
        # `cp` keeps the inode. Tareas only ever adds whole pages, and a backup ends in a checksum.
        if before and (
            now.st_size < before.st_size or (now.st_size != before.st_size and now.st_size % _SMALLEST_PAGE)
        ):
            self._fault = _OVERWRITTEN
            return _OVERWRITTEN
        self._seen = now
        return None

    def _save_log(self, connection: FileConnection, *, remove: bool) -> None:
        """Into the old file, wherever it is now. SQLite would leave the log here, to damage the next one."""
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
