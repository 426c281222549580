"""Keeps the files that hold secrets from the machine's other users."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path


def make_private(file: Path | int) -> bool:
    """Closes a file of ours that everyone can read. False if it stays open to them.

    One that is shared only with a group was shared on purpose.
    """
    try:
        found = os.stat(file)  # noqa: PTH116
    except OSError:
        return True
    if not (stat.S_ISREG(found.st_mode) and found.st_mode & stat.S_IROTH):
        return True
    if found.st_uid == os.geteuid():
        with suppress(OSError):
            os.chmod(file, found.st_mode & stat.S_IRWXU)  # noqa: PTH101
            return True
    return False


def write_new(path: Path, text: str) -> None:
    """Nobody else can read it at any moment. Raises FileExistsError in place of overwriting."""
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def make_output_private() -> None:
    """For output that the shell has redirected to a file."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            make_private(stream.fileno())
