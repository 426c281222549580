"""Each run has one folder in the home, for all that it keeps between attempts."""

import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from tareas_workers.git_guard.recorded import Recorded

# Nothing else there is touched, since the home may hold a person's own files.
ID_PATTERN = "-".join("[0-9a-f]" * length for length in (8, 4, 4, 4, 12))


@cache
def root(home: Path) -> Path:
    return home.resolve() / "runs"


def of(home: Path, run_id: str) -> Path:
    return root(home) / run_id


def run_ids(home: Path) -> list[str]:
    return [folder.name for folder in root(home).glob(ID_PATTERN)]


@contextmanager
def in_use(folder: Path) -> Iterator[None]:
    """Keeps `remove` away, since a command can outlast its run's cancellation by a moment."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    with locked(folder, fcntl.LOCK_SH):
        yield


def remove(home: Path, run_id: str) -> None:
    folder = of(home, run_id)
    with suppress(FileNotFoundError, BlockingIOError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
        # Its worker may have been killed during a command.
        Recorded(folder).undo()
        remove_tree(folder)


@contextmanager
def locked(folder: Path, how: int) -> Iterator[None]:
    fd = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(fd, how)
        yield
    finally:
        os.close(fd)


def remove_tree(folder: Path) -> None:
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # Go's cache is read-only, and a command can nest folders deeper than Python goes.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], env={"PATH": os.defpath}, capture_output=True)
