"""Finds out whether a command that has exited left processes running."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tareas_workers.terminal.watchdog import clock

# Lets the `tee` of `exec > >(tee log)`, or a process that was just told to end, finish.
LINGER_SECS = 0.1
LEFT_RUNNING = b"L"
# The task may have set PATH.
_SLEEP = f"command -p sleep {LINGER_SECS}"

# This wrapper is the sandbox's first program, and looks for background processes, since the sandbox ends when
# it does. Only two processes are expected: bubblewrap's and its own. Its standard input is the socket to the
# worker.
_LOOKOUT = (
    'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); _tareas_status=$?; '
    "others() { set -- /proc/[0-9]*; [ $# -gt 2 ]; }; "
    f"others && {{ {_SLEEP}; others; }} && printf {LEFT_RUNNING.decode()} >&0; "
)
_WAIT = f"while others; do {_SLEEP}; done; "


def sandbox_lookout(*, waits: bool) -> list[str]:
    return ["/bin/sh", "-c", f"{_LOOKOUT}{_WAIT if waits else ''}exit $_tareas_status", "sh"]


class Background:
    """What a shell that has exited left in its session. A daemon has a session of its own."""

    def __init__(self, leader: int) -> None:
        self.next_look = 0.0
        self._leader = leader

    def lives(self) -> bool:
        if clock() >= self.next_look:
            # Twice, since one look misses a process that hands over to its child meanwhile.
            if not any(group_lives(self._leader, os.getsid) for _ in range(2)):
                return False
            self.next_look = clock() + 2 * LINGER_SECS
        return True


def group_lives(leader: int, leader_of: Callable[[int], int] = os.getpgid) -> bool:
    """Whether anything still runs in the process group of `leader`, which has exited."""
    if sys.platform != "linux":
        try:
            os.killpg(leader, 0)
        except OSError:
            return False
        return True
    # Linux lets a signal reach the dead that nobody has reaped, so each process is looked at.
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):  # noqa: PTH208 (a Path for each is slow)
        with suppress(OSError):
            if pid != leader and leader_of(pid) == leader and _state(pid) not in (b"Z", b"X"):
                return True
    return False


def _state(pid: int) -> bytes:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1]
