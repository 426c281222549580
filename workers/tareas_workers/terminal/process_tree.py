"""Follows which processes belong to one command while it runs."""

import os
import subprocess
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

from tareas_workers.terminal.watchdog import TAG_VARIABLE, Family, clock, read_or_empty

_FRESH_SECS = 0.1


class Member(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    # Tells a process from a later one with the same id. Zero where the system does not say.
    started: int
    dead: bool
    resident_bytes: int


class ProcessTree:
    def __init__(self, leader: int, tag: str) -> None:
        self._leader, self._tag = leader, tag.encode()
        self._mark = f"{TAG_VARIABLE}={tag}".encode()
        self._members: list[Member] = []
        self._strangers: set[tuple[int, int]] = set()

    def members(self) -> list[Member]:
        """The processes in the command's session, with its tag or seen before, and their descendants."""
        table = _table.read()
        known = {(member.pid, member.started) for member in self._members}
        since = next((process.started for process in table if process.pid == self._leader), 0)
        self._strangers &= {(process.pid, process.started) for process in table}
        children: dict[int, list[Member]] = {}
        waiting = []
        for process in table:
            children.setdefault(process.parent, []).append(process)
            if (
                self._leader in (process.group, process.session)
                or (process.pid, process.started) in known
                or (process.started >= since and self._is_marked(process))
            ):
                waiting.append(process)
        found = {}
        while waiting:
            process = waiting.pop()
            found[process.pid] = process
            waiting += children.pop(process.pid, [])
        # In a container with no init, orphans that have ended stay in the table for ever.
        self._members = [member for member in found.values() if not member.dead or member.parent in found]
        return self._members

    def kill(self) -> None:
        groups = filter(None, [self._leader, *(member.group for member in self._members)])
        Family(dict.fromkeys(groups, self._tag)).kill()

    def _is_marked(self, process: Member) -> bool:
        if (process.pid, process.started) in self._strangers:
            return False
        variables = read_or_empty(f"/proc/{process.pid}/environ")
        if self._mark in variables.split(b"\0"):
            return True
        # A process's environment reads as empty while it starts a program, so do not rule it out yet.
        if variables:
            self._strangers.add((process.pid, process.started))
        return False


class _Table:
    """Every process of the host. Commands share one reading, so many cost little more than one."""

    _processes: list[Member]
    _fresh_until: float

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def read(self) -> list[Member]:
        with self._lock:
            if clock() >= self._fresh_until:
                self._processes = _from_proc() if sys.platform == "linux" else _from_ps()
                self._fresh_until = clock() + _FRESH_SECS
            return self._processes

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._processes = []
        self._fresh_until = 0.0


def _from_proc() -> list[Member]:
    page = os.sysconf("SC_PAGE_SIZE")
    found = []
    with suppress(OSError):
        for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208 (a Path for each is slow)
            if fields := read_or_empty(f"/proc/{name}/stat").rpartition(b")")[2].split():
                parent, group, session, started, pages = (int(fields[index]) for index in (1, 2, 3, 19, 21))
                found.append(
                    Member(int(name), parent, group, session, started, fields[0] == b"Z", pages * page)
                )
    return found


def _from_ps() -> list[Member]:
    try:
        listing = subprocess.check_output(
            ["/bin/ps", "-A", "-opid=", "-oppid=", "-opgid=", "-ostat=", "-orss="]
        )
    except (OSError, subprocess.CalledProcessError):
        return []
    return [
        Member(int(pid), int(parent), int(group), 0, 0, state.startswith(b"Z"), int(kilobytes) * 1024)
        for pid, parent, group, state, kilobytes in map(bytes.split, listing.splitlines())
    ]


_table = _Table()
