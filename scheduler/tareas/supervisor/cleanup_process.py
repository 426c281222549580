"""A small process that outlives `tareas up`, however that ends, and clears away what it left.

It reads lines: `+ID` for a process group that has started, and `-ID` for one that is gone. The input
ends when `up` does. Run as a script, so it imports nothing of Tareas.
"""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

# The child reports its own process group before it closes the pipe, so it is never running unreported.
_REPORT_AND_RUN = '(echo "+$$" >&0) 2>/dev/null; exec "$@" </dev/null'


class CleanupProcess:
    def __init__(self, lock: int, folders: Sequence[Path]) -> None:
        """It holds `lock` until it is done, and removes `folders`."""
        reading, self._pipe = os.pipe()
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", __file__, *map(str, folders)],
            stdin=reading,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock],
            start_new_session=True,
        )
        os.close(reading)

    def spawn(
        self, command: Sequence[str], env: dict[str, str], *, keep_stdout: bool
    ) -> subprocess.Popen[bytes]:
        """In a session of its own: Ctrl-C reaches only `up`, which stops the children in order."""
        return subprocess.Popen(
            ["/bin/sh", "-c", _REPORT_AND_RUN, "sh", *command],
            env=env,
            stdin=self._pipe,
            stdout=subprocess.PIPE if keep_stdout else subprocess.DEVNULL,
            stderr=subprocess.STDOUT if keep_stdout else subprocess.PIPE,
            start_new_session=True,
        )

    def end(self, process: subprocess.Popen[bytes]) -> None:
        """Kill what remains of its group."""
        _kill_group(process.pid)
        process.wait()
        with suppress(BrokenPipeError):
            os.write(self._pipe, f"-{process.pid}\n".encode())

    def close(self) -> None:
        os.close(self._pipe)
        self._process.wait()


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


def _clean_up(folders: Sequence[str]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    groups: set[int] = set()
    for change in map(int, sys.stdin):
        if change > 0:
            groups.add(change)
        else:
            groups.discard(-change)
    for group in groups:
        _kill_group(group)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(sys.argv[1:])
