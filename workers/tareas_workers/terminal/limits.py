"""Bounds on a command's memory, processes and disk, kept by looking at them a few times a second.

A cgroup needs delegation, and a limit on address space breaks node, java and go.
"""

import math
import os
import re
import sys
import time
from collections.abc import Callable

from tareas.text.sizes import format_size
from tareas_workers.terminal import memory
from tareas_workers.terminal.process_tree import ProcessTree
from tareas_workers.terminal.watchdog import LONGEST_WAIT_SECS, clock

_INTERVAL_SECS = 0.2
_SHARE_OF_A_CORE = 0.05
# The sandbox's own processes: two of bubblewrap's, and the shell that watches for background jobs.
_SANDBOX_PROCESSES = 3


class Limits:
    def __init__(
        self,
        tree: ProcessTree,
        max_memory: int | None,
        max_processes: int | None,
        check_disk: Callable[[], str | None] | None,
        *,
        sandboxed: bool,
    ) -> None:
        self.exceeded: str | None = None
        self.next_check = math.inf if max_memory is max_processes is None else clock() + _INTERVAL_SECS
        self._tree, self._sandboxed, self._check_disk = tree, sandboxed, check_disk
        self._max_memory, self._max_processes = max_memory, max_processes

    def enforce(self) -> None:
        """If a check is due and the command is over a limit, kill it and set `exceeded`."""
        if clock() < self.next_check:
            return
        before = time.thread_time()
        self.exceeded = self._check()
        if self.exceeded:
            # Kill it at once, since it would go on growing during a grace period.
            self._tree.kill()
            self.next_check = math.inf
        else:
            rest = (time.thread_time() - before) / _SHARE_OF_A_CORE
            self.next_check = clock() + min(max(rest, _INTERVAL_SECS), LONGEST_WAIT_SECS)

    def _check(self) -> str | None:
        members = self._tree.members()
        count = len(members) - (_SANDBOX_PROCESSES if self._sandboxed else 0)
        if self._max_processes is not None and count > self._max_processes:
            return f"started more than {self._max_processes} processes"
        if self._max_memory is not None and memory.exceeds(
            self._max_memory, members, sandboxed=self._sandboxed
        ):
            return f"used more than its max_memory of {format_size(self._max_memory)}"
        return self._check_disk() if self._check_disk else None


def sandbox_thread_limit(max_processes: int | None) -> int | None:
    """An RLIMIT_NPROC that contains a fork bomb until the next check. It is high, as it counts threads."""
    if max_processes is None or sys.platform != "linux":
        return None
    # Before 5.14 the kernel counts all that the user runs, and not only what is in the sandbox.
    kernel = [int(number) for number in re.findall(r"\d+", os.uname().release)[:2]]
    return max(8 * max_processes, 4096) if kernel >= [5, 14] else None
