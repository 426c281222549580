"""Measures the memory that a command holds and that the system cannot take back.

Address space that is only reserved does not count, and nor do pages of files on disk.
"""

import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tareas_workers.terminal.process_tree import Member
from tareas_workers.terminal.watchdog import read_or_empty

_FIGURE = re.compile(rb"^(\w+):\s+(\d+) kB$", re.MULTILINE)
_TMPFS = re.compile(rb"^\d+ \d+ (\d+):(\d+) \S+ (\S+) .* - tmpfs ", re.MULTILINE)
_SETTLE_SECS = 0.03
_BYTES_OF_AN_INODE = 1024


class _Use(NamedTuple):
    private: int
    shared: int


def exceeds(limit: int, members: Sequence[Member], *, sandboxed: bool) -> bool:
    if sys.platform != "linux":
        return sum(member.resident_bytes for member in members) > limit
    files = _in_sandbox_tmpfs(members) if sandboxed else 0
    if _total([_resident(member.pid) for member in members], files) <= limit:
        return False
    # The quick figure counts a shared page once for each process, so confirm with the slow, exact one.
    if _total([_proportional(member.pid) for member in members], files) <= limit:
        return False
    # Between vfork and exec, a child reports all of its parent's memory as its own.
    time.sleep(_SETTLE_SECS)
    return _total([_proportional(member.pid) for member in members], files) > limit


def _total(uses: Sequence[_Use], files: int) -> int:
    # A file of a tmpfs that is also mapped shows in both figures.
    return sum(use.private for use in uses) + max(sum(use.shared for use in uses), files)


def _resident(pid: int) -> _Use:
    figures = _figures(f"/proc/{pid}/status")
    return _Use(figures.get(b"RssAnon", 0) + figures.get(b"VmSwap", 0), figures.get(b"RssShmem", 0))


def _proportional(pid: int) -> _Use:
    figures = _figures(f"/proc/{pid}/smaps_rollup")
    if b"Pss_Anon" not in figures:
        return _resident(pid)
    return _Use(figures[b"Pss_Anon"] + figures.get(b"SwapPss", 0), figures.get(b"Pss_Shmem", 0))


def _figures(path: str) -> dict[bytes, int]:
    return {name: int(kilobytes) * 1024 for name, kilobytes in _FIGURE.findall(read_or_empty(path))}


def _in_sandbox_tmpfs(members: Sequence[Member]) -> int:
    """The bytes in each tmpfs that the sandbox has and the host has not."""
    of_host = _tmpfs_mounts("self")
    # Oldest first: the sandbox's first process outlives the rest, and the command cannot change its view.
    for member in sorted(members, key=lambda member: (member.started, member.pid)):
        used = []
        for device, folder in _tmpfs_mounts(str(member.pid)).items():
            path = Path(f"/proc/{member.pid}/root{folder}")
            with suppress(OSError):
                if device not in of_host and path.stat().st_dev == device:
                    space = os.statvfs(path)
                    files = (space.f_files - space.f_ffree) * _BYTES_OF_AN_INODE
                    used.append((space.f_blocks - space.f_bfree) * space.f_frsize + files)
        if used:
            return sum(used)
    return 0


def _tmpfs_mounts(process: str) -> dict[int, str]:
    return {
        os.makedev(int(major), int(minor)): os.fsdecode(
            re.sub(rb"\\([0-7]{3})", lambda escape: bytes([int(escape[1], 8)]), folder)
        )
        for major, minor, folder in _TMPFS.findall(read_or_empty(f"/proc/{process}/mountinfo"))
    }
