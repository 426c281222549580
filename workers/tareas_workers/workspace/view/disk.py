"""File operations that hold against a crash, and against a link that appears on the way."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def lstat(path: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_folder(found: os.stat_result | None) -> bool:
    return found is not None and stat.S_ISDIR(found.st_mode)


@contextmanager
def through_no_link(path: Path) -> Iterator[Path]:
    """Another name for an absolute path, which keeps to the folder that holds it now.

    Raises NotADirectoryError if a link is on the way there.
    """
    how = os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW
    fd = os.open("/", how)
    try:
        for name in path.parts[1:-1]:
            outer, fd = fd, os.open(name, how, dir_fd=fd)
            os.close(outer)
        yield Path(f"/proc/self/fd/{fd}", path.name)
    finally:
        os.close(fd)


def write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(content)
    sync(partial)
    partial.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)
