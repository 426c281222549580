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


def make_output_private() -> None:
    """For output that the shell has redirected to a file."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            make_private(stream.fileno())
