"""A backup as a file: a SQLite database in one of Tareas's formats, followed by a checksum."""

import hashlib
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, exc

from tareas.errors import ConflictError, InputError, UnavailableError
from tareas.store import migrate
from tareas.store.engine import disk
from tareas.store.engine.backend import driver_of, first_line
from tareas.store.engine.sqlite import read_damaged_text

_SQLITE_HEADER = b"SQLite format 3\0"
# SQLite ignores what follows its last page, and has no checksum of its own.
_SEAL = b"Tareas backup, SHA-256: "
_SEAL_BYTES = len(_SEAL) + hashlib.sha256().digest_size


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Gives an empty private file, which gets the name `path` only once it is whole and on the disk."""
    _require_free(path)
    try:
        descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".tareas-backup-", suffix=".partial")
    except OSError as error:
        raise InputError(f"Cannot write the backup in {path.parent}: {error.strerror}.") from None
    draft = Path(name)
    try:
        os.close(descriptor)
        yield draft
        with draft.open("r+b") as file:
            file.write(_SEAL + hashlib.file_digest(file, "sha256").digest())
            file.flush()
            os.fsync(file.fileno())
        _publish(draft, path)
    except (OSError, DraftError) as error:
        cause = disk.obstacle(draft) or f"{getattr(error, 'strerror', None) or error}."
        raise UnavailableError(f"Cannot write the backup {path}: {cause}") from error
    finally:
        for leftover in (draft, Path(f"{draft}-journal")):
            leftover.unlink(missing_ok=True)


class DraftError(Exception):
    """The fault is with the file being written, and not with the database that is being read."""


@contextmanager
def blaming_the_draft() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, exc.OperationalError) as error:
        cause = getattr(error, "orig", error)
        if not isinstance(cause, sqlite3.Error):
            raise
        full = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        raise DraftError("its disk is full" if full else first_line(cause)) from error


@contextmanager
def opened(path: Path, *, writable: bool) -> Iterator[Connection]:
    def connect() -> sqlite3.Connection:
        # Only a copy of a database in use has a log. Without one, SQLite need leave nothing beside the file.
        how = "mode=rw" if writable else "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        connection = sqlite3.connect(f"{path.absolute().as_uri()}?{how}", uri=True, isolation_level=None)
        read_damaged_text(connection)
        if writable:
            connection.execute("PRAGMA journal_mode = OFF")
            connection.execute("PRAGMA synchronous = OFF")
        return connection

    with create_engine("sqlite://", creator=connect, poolclass=NullPool).connect() as connection:
        connection.exec_driver_sql("BEGIN")
        yield connection
        connection.commit()


@contextmanager
def reading(path: Path, scratch: Path) -> Iterator[Connection]:
    """Checked, and in the present format. One in an older format is migrated in a copy under `scratch`."""
    with ExitStack() as stack:
        try:
            _check_bytes(path)
            source = stack.enter_context(opened(path, writable=False))
            if source.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
                raise _damaged(path, "its pages do not fit together")
            if (found := migrate.revision(source)) is None:
                raise InputError(f"{path} is a SQLite database, but not one of Tareas's.")
            if found != migrate.HEAD:
                folder = stack.enter_context(tempfile.TemporaryDirectory(dir=scratch, prefix="restoring-"))
                source = stack.enter_context(opened(_migrated(source, Path(folder, "copy")), writable=False))
        except migrate.NewerFormatError as newer:
            raise InputError(f"{path} has format {newer}, from a newer Tareas. Upgrade this one.") from None
        except (exc.DBAPIError, sqlite3.Error) as error:
            if obstacle := disk.obstacle(scratch / "copy"):
                raise UnavailableError(f"Cannot restore {path}: {obstacle}") from error
            raise _damaged(path, first_line(getattr(error, "orig", error))) from None
        yield source


def _migrated(source: Connection, copy: Path) -> Path:
    with closing(sqlite3.connect(copy)) as target:
        driver_of(source).backup(target)
    with opened(copy, writable=True) as connection:
        migrate.upgrade(connection)
    return copy


def _check_bytes(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Name the file that `tareas backup` wrote.")
    try:
        with path.open("rb") as file:
            header, size = file.read(100), os.fstat(file.fileno()).st_size
            if not header.startswith(_SQLITE_HEADER):
                what = "is empty" if not size else "is not a backup"
                raise InputError(
                    f"{path} {what}. Name the file that `tareas backup` wrote, unpacked if you compressed it."
                )
            file.seek(max(0, size - _SEAL_BYTES))
            seal = file.read()
            # A database's own file has no seal, and a backup that was used as one has an outdated seal.
            if not seal.startswith(_SEAL) or header[18:20] == b"\2\2":
                if size % 512 and not seal.startswith(_SEAL):
                    raise _damaged(path, "its end is cut off or changed")
                return
            file.seek(0)
            digest, left = hashlib.sha256(), size - _SEAL_BYTES
            while chunk := file.read(min(left, 1024**2)):
                digest.update(chunk)
                left -= len(chunk)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    if seal != _SEAL + digest.digest():
        raise _damaged(path, "it has changed since it was written")


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged: {cause}. Nothing was restored.")


def _require_free(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'tareas.backup'}.")
    if os.path.lexists(path):
        raise ConflictError(
            f"{path} exists, and a backup never overwrites. Choose another name, or delete it."
        )


def _publish(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError:
        # Either the name has been taken meanwhile, or the file system has no hard links.
        _require_free(path)
        draft.rename(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
