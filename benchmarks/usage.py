"""The CPU time and memory of other processes."""

import sys
import time
from contextlib import suppress

import psutil


def cpu_seconds(pid):
    """Of the process alone."""
    if sys.platform == "linux":
        # The id of that process's CPU clock. /proc counts in steps of 10 ms, too coarse for an idle beat.
        return time.clock_gettime(~pid << 3 | 2)
    return sum(psutil.Process(pid).cpu_times()[:2])


def family_cpu_seconds(pid):
    """With all its descendants, living or ended."""
    total, parent = 0.0, psutil.Process(pid)
    for process in [parent, *parent.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess, OSError):
            times = process.cpu_times()
            total += cpu_seconds(process.pid) + times.children_user + times.children_system
    return total


def resident_mb(pid):
    return psutil.Process(pid).memory_info().rss / 1e6


def family_resident_mb(pid):
    """With its descendants, but for one that is just being forked and would count the parent twice."""
    total, parent = resident_mb(pid), psutil.Process(pid)
    for child in parent.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if child.cmdline() != parent.cmdline():
                total += resident_mb(child.pid)
    return total


def server_pid(server):
    return server._process.pid
