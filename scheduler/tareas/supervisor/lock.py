"""One `tareas up` to a home."""

import errno
import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tareas.broker.settings import EMBEDDED_URL
from tareas.config.running_up import UP_LOCK
from tareas.errors import ConflictError, UnavailableError

# Others hold the lock for a moment: whoever asks if `up` runs, and the cleanup of one that was killed.
_PATIENCE_SECS = 2


@contextmanager
def home_lock(home: Path, config: Path | None) -> Iterator[int]:
    """Yields the locked descriptor. While it is held, commands with no config file take `config`."""
    try:
        # Never deleted or replaced, or two processes could each lock a file of that name.
        lock = os.open(home / UP_LOCK, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise unwritable(home, error) from None
    try:
        _take(lock, home)
        try:
            os.ftruncate(lock, 0)
            os.write(lock, os.fsencode(f"{os.getpid()}\n{config or ''}"))
        except OSError as error:
            raise unwritable(home, error) from None
        (home / EMBEDDED_URL).unlink(missing_ok=True)
        yield lock
    finally:
        os.close(lock)


def unwritable(home: Path, error: OSError) -> UnavailableError:
    way_out = "Make room there." if error.errno == errno.ENOSPC else "Set TAREAS_HOME to a writable folder."
    return UnavailableError(f"Cannot write in {home}: {error.strerror}. {way_out}")


def _take(lock: int, home: Path) -> None:
    deadline = time.monotonic() + _PATIENCE_SECS
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > deadline:
                holder = os.pread(lock, 20, 0).decode(errors="replace").partition("\n")[0]
                raise ConflictError(
                    f"`tareas up` is already running on {home} (process {holder}). "
                    "Stop it first, or set TAREAS_HOME to another folder."
                ) from None
            time.sleep(0.05)
        else:
            return
