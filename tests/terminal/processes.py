"""Finding the processes that a test's command started, and waiting for them to end."""

import shlex
import sys
import time

import psutil

# Leaves the process group and its session, as a daemon does.
ESCAPE = (
    f"{shlex.quote(sys.executable)} -S -c 'import os, sys; os.setsid(); os.execv(sys.argv[1], sys.argv[1:])'"
)


def sleeper(name):
    """A command that writes its process id to the file `name` and stays."""
    return f"/bin/sh -c 'echo $$ > {name}; exec sleep 60'"


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


def process_in(file):
    return psutil.Process(int(wait_until(lambda: file.exists() and file.read_text())))


def is_over(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def ends(process):
    return wait_until(lambda: is_over(process))


def watchdogs_of(process):
    def is_watchdog(child):
        try:
            return any(argument.endswith("watchdog.py") for argument in child.cmdline())
        except psutil.NoSuchProcess:
            return False

    return [child for child in process.children() if is_watchdog(child)]
