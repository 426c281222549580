"""Bounds what a sandboxed run writes, by measuring its folders. A quota would need root."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tareas.text.sizes import format_size
from tareas_workers.terminal import clock

# An empty file uses up an inode, and a disk has only so many.
_SMALLEST_FILE = 4096
_SHARE_OF_A_CORE = 0.05
# What is left for the database: so much, or a twentieth of a small disk.
_RESERVE = 1024**3
# On a disk that was already that full, a command may still write this much.
_TRIFLE = 16 * 1024**2
# In a user namespace of its own, a user can read each folder that they own, whatever its mode.
_AS_OWNER = (
    "bwrap",
    "--unshare-user",
    "--uid",
    "0",
    "--cap-add",
    "CAP_DAC_READ_SEARCH",
    "--ro-bind",
    "/",
    "/",
)


class _Room(NamedTuple):
    free: int
    reserve: float


class DiskLimit:
    """Counts all of `run_folder`, and how much `folders` have grown while the run worked."""

    def __init__(self, limit: int, run_folder: Path, folders: Sequence[Path]) -> None:
        self.exceeded: str | None = None
        self._limit, self._run_folder, self._folders = limit, run_folder, folders
        self._record, self._grown = run_folder / "disk", 0
        with suppress(OSError, ValueError):
            self._grown = int(self._record.read_text())
        self._size_before = _size(folders) - self._grown
        self._left, self._next_count = limit, 0.0
        self._at_the_start = self._at_the_count = self._rooms()

    def begin_command(self) -> None:
        self._at_the_start = self._rooms()

    def check(self) -> str | None:
        """Why the command must end, as a clause."""
        rooms = self._rooms()
        # This also notices what no count finds, such as a file that was removed and is still open.
        if any(
            now.free < min(now.reserve, then.free - _TRIFLE)
            for now, then in zip(rooms, self._at_the_start, strict=True)
        ):
            self.exceeded = "left too little room on the disk"
        # Counting a large folder is slow, so it is done rarely unless the disk is filling.
        lost = sum(max(then.free - now.free, 0) for now, then in zip(rooms, self._at_the_count, strict=True))
        if not self.exceeded and (lost > self._left or clock() >= self._next_count):
            self._count(rooms)
        return self.exceeded

    def _count(self, rooms: list[_Room]) -> None:
        began, grown = clock(), _size(self._folders) - self._size_before
        self._left, self._at_the_count = self._limit - grown - _size([self._run_folder]), rooms
        self._next_count = began + (clock() - began) / _SHARE_OF_A_CORE
        if self._left < 0:
            self.exceeded = f"wrote more than the run's max_disk of {format_size(self._limit)}"
        elif grown != self._grown:
            self._grown = grown
            self._record.write_text(str(grown))

    def _rooms(self) -> list[_Room]:
        """Of each disk: its room in bytes, and its room for files."""
        rooms = []
        for folder in (self._run_folder, *self._folders):
            try:
                disk = os.statvfs(folder)
            except OSError:
                rooms += [_Room(0, 0)] * 2
                continue
            for free, whole, unit in (
                (disk.f_bavail, disk.f_blocks, disk.f_frsize),
                (disk.f_favail, disk.f_files, _SMALLEST_FILE),
            ):
                rooms.append(_Room(free * unit, min(_RESERVE, whole * unit / 20)))
        return rooms


def _size(tops: Sequence[Path]) -> int:
    total, folders, missed_some = 0, list(map(str, tops)), False
    while folders:
        try:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    try:
                        about = entry.stat(follow_symlinks=False)
                    except FileNotFoundError:
                        continue
                    if is_folder := entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    total += _counted(about.st_blocks, 1 if is_folder else about.st_nlink)
        except FileNotFoundError:
            continue
        except OSError:
            missed_some = True
    return max(total, _size_by_find(tops)) if missed_some else total


def _size_by_find(tops: Sequence[Path]) -> int:
    """Also counts what lies in a folder that is closed, or deeper than a path can reach."""
    # Each file's blocks, and the number of names that share them.
    listing = ("-mindepth", "1", "-type", "d", "-printf", r"%b 1\n", "-o", "-printf", r"%b %n\n")
    find = ["/usr/bin/find", "-H", *map(str, tops), *listing]
    with suppress(OSError):
        found = subprocess.run([*_AS_OWNER, *find], stdin=subprocess.DEVNULL, capture_output=True).stdout
        return sum(_counted(*map(int, line.split())) for line in found.splitlines())
    return 0


def _counted(blocks: int, links: int) -> int:
    return max(blocks * 512 // (links or 1), _SMALLEST_FILE)
