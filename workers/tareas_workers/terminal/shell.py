"""A shell that starts idle and runs nothing until it has been sent a whole command.

That pause is when the watchdog is told of it. The command travels on standard input as one line, so
it has no length limit, and half of one, from a worker that died while sending, never runs.
"""

import functools
import os
import shutil
import sys

from tareas_workers.errors import TerminalError
from tareas_workers.open_files import limit_for_commands

# The shell prints this just before the command, which tells a failed sandbox from a failed command.
STARTING = b"\0"
# Standard input is a socket to the worker. It moves here, for the stages of a pipeline to ask on.
WORKER_FD = 97
QUESTION = b"Q"
# A pipeline's stage sends this if it exits with a status above 1, which a later stage's 1 would hide.
STAGE_FAILED = b"F"

# The shell holds a reading end of its own output, which its programs do not inherit. Otherwise a worker's
# death would end a program with SIGPIPE, and the line would move on before the watchdog could stop it.
_HOLD_OUTPUT = (
    "{ command exec 8</proc/self/fd/7 9</proc/self/fd/1; } 7>&2 2>/dev/null; "
    if sys.platform == "linux"
    else ""
)

_LAUNCHER = (
    "IFS= read -r _tareas_text || exit; exec </dev/null; "
    'eval "_tareas_text=$_tareas_text"; shift; '
    "printf '\\000'; "
    f'{_HOLD_OUTPUT}eval "$_tareas_text" 8<&- 9<&-'
)


def arguments(*, pipefail: bool = True, max_threads: int | None = None) -> list[str]:
    bash = _find_bash(os.environ.get("PATH"))
    restore = f"ulimit -Sn {limit} 2>/dev/null; " if (limit := limit_for_commands()) else ""
    if bash is None:
        return ["/bin/sh", "-c", restore + _LAUNCHER, "sh", "\n"]
    launcher = f"set -o pipefail; exec {WORKER_FD}<&0; {_LAUNCHER}" if pipefail else _LAUNCHER
    if max_threads is not None:
        launcher = f"ulimit -u {max_threads} 2>/dev/null; {launcher}"
    return [bash, "--norc", "-c", restore + launcher, "bash", "\n"]


def is_bash() -> bool:
    return _find_bash(os.environ.get("PATH")) is not None


def check(command: str) -> None:
    if "\0" in command:
        raise TerminalError("the command holds a NUL character, which no shell can run")
    try:
        command.encode()
    except UnicodeEncodeError:
        raise TerminalError("the command is not valid Unicode text") from None


def as_line(command: str) -> bytes:
    # The launcher's $1 is a line break. The leading space keeps eval from reading a dash as an option.
    quoted = command.replace("'", "'\\''").replace("\n", "'\"$1\"'")
    return f"' {quoted}'\n".encode()


@functools.cache
def _find_bash(path: str | None) -> str | None:
    return shutil.which("bash", path=path)
