"""What other processes can learn of the `tareas up` that runs on a home."""

import fcntl
import os
from pathlib import Path

# `up` holds a lock on this file in the home. It writes its process id there and, after a line feed,
# the path of the config file that it was given.
UP_LOCK = "up.lock"


def up_is_running(home: Path) -> bool:
    return _held_lock(home) is not None


def config_of_up(home: Path) -> Path | None:
    path = (_held_lock(home) or b"").partition(b"\n")[2]
    return Path(os.fsdecode(path)) if path else None


def _held_lock(home: Path) -> bytes | None:
    try:
        with (home / UP_LOCK).open("rb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return lock.read()
    except OSError:
        pass
    return None
