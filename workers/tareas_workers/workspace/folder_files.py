"""Reads a file of the working folder, in which a command may have made any link, and may still."""

import os
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

_A_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
# Opening a named pipe would wait for its writer.
_A_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY


class UnreadableFileError(Exception):
    """Its text is a sentence."""


@dataclass(frozen=True)
class FolderFile:
    # Within the folder, with every link followed.
    path: Path
    content: bytes
    changed_at: datetime
    hard_links: int


def read(folder: Path, given: str, *, hidden: Sequence[Path], most: int) -> FolderFile:
    """Up to `most` bytes. `folder` holds no link. Nothing is read from what is `hidden` in it."""
    try:
        target = Path(os.path.realpath(folder / os.path.expanduser(given)))  # noqa: PTH111
        if not target.is_relative_to(folder):
            raise UnreadableFileError(f"That leads out of the working folder, {folder}.")
        with ExitStack() as stack:
            fd = _open(stack, folder, target, _identities(hidden))
            about = os.fstat(fd)
            _check(about)
            with os.fdopen(fd, "rb", closefd=False) as file:
                content = file.read(most)
        return FolderFile(
            target.relative_to(folder), content, datetime.fromtimestamp(about.st_mtime, UTC), about.st_nlink
        )
    except OSError as error:
        raise UnreadableFileError(f"It cannot be read: {error.strerror}.") from None
    except (ValueError, OverflowError, RecursionError):
        raise UnreadableFileError("That is not the path of a file that can be read.") from None


def _open(stack: ExitStack, folder: Path, target: Path, hidden: set[tuple[int, int]]) -> int:
    """Open the path one name at a time and follow no link, as a command may have made one since the check."""
    fd = os.open("/", _A_FOLDER)
    stack.callback(os.close, fd)
    for depth, name in enumerate(target.parts[1:], 2):
        is_last = depth == len(target.parts)
        if is_last:
            # Merely opening a device can act on it.
            _check(os.stat(name, dir_fd=fd, follow_symlinks=False))
        fd = os.open(name, _A_FILE if is_last else _A_FOLDER, dir_fd=fd)
        stack.callback(os.close, fd)
        about = os.fstat(fd)
        if depth >= len(folder.parts) and (about.st_dev, about.st_ino) in hidden:
            raise UnreadableFileError("That belongs to Tareas itself or to the system, and is never read.")
    return fd


def _check(about: os.stat_result) -> None:
    if not stat.S_ISREG(about.st_mode):
        raise UnreadableFileError("That is not an ordinary file.")


def _identities(paths: Sequence[Path]) -> set[tuple[int, int]]:
    """The device and inode of each path. Names cannot be compared, since a file system may ignore case."""
    found = set()
    for path in paths:
        with suppress(OSError):
            about = path.stat()
            found.add((about.st_dev, about.st_ino))
    return found
