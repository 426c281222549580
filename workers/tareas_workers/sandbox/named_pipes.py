"""A named pipe can be written even on a read-only mount, and leads to whatever reads it outside."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

# About a second's work.
_MOST_SEARCHED = 500_000


def found_in(paths: Iterable[str]) -> list[str]:
    """The shallowest entries are searched first."""
    tops = list(paths)
    entries = islice(_entries(tops), _MOST_SEARCHED)
    odd = (e.path for e in entries if not (e.is_symlink() or e.is_file() or e.is_dir()))
    return [path for path in (*tops, *odd) if _is_pipe(path)]


def covers(pipes: Iterable[str]) -> tuple[str, ...]:
    """Bubblewrap's options. It could not cover one that has gone since."""
    return tuple(word for pipe in pipes if _is_pipe(pipe) for word in ("--ro-bind", os.devnull, pipe))


def _is_pipe(path: str) -> bool:
    with suppress(OSError):
        return Path(path).is_fifo()
    return False


def _entries(tops: list[str]) -> Iterator[os.DirEntry[str]]:
    folders = deque(tops)
    while folders:
        with suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                yield entry
