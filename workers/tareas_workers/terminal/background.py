"""Finds out whether a command that has exited left processes running."""

import os
import sys
from contextlib import suppress
from pathlib import Path

# Lets the `tee` of `exec > >(tee log)`, or a process that was just told to end, finish.
LINGER_SECS = 0.1
LEFT_RUNNING = b"L"

# A sandbox ends with its first program, so that program must do the looking. The two processes
# that belong there are bubblewrap's and its own. Its standard input is the socket to the worker.
_LOOKOUT = (
    'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); _tareas_status=$?; '
    "others() { set -- /proc/[0-9]*; [ $# -gt 2 ]; }; "
    f"others && {{ sleep {LINGER_SECS}; others; }} && printf {LEFT_RUNNING.decode()} >&0; "
    "exit $_tareas_status"
)
SANDBOX_LOOKOUT = ("/bin/sh", "-c", _LOOKOUT, "sh")


def group_lives(leader: int) -> bool:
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
            if pid != leader and os.getpgid(pid) == leader and _state(pid) not in (b"Z", b"X"):
                return True
    return False


def _state(pid: int) -> bytes:
    return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1]
