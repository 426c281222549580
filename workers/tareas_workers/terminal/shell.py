"""A shell that starts idle and runs nothing until it has been sent a whole command.

That pause is when the watchdog is told of it. The command travels on standard input as one line, so
it has no length limit, and half of one, from a worker that died while sending, never runs.
"""

import functools
import os
import shutil

from tareas_workers.terminal.errors import TerminalError

# The shell prints this just before the command, which tells a failed sandbox from a failed command.
STARTING = b"\0"

_LAUNCHER = (
    "IFS= read -r _tareas_text || exit; exec </dev/null; "
    'eval "_tareas_text=$_tareas_text"; shift; '
    "printf '\\000'; "
    'eval "$_tareas_text"'
)


def arguments(*, pipefail: bool = True) -> list[str]:
    bash = _find_bash(os.environ.get("PATH"))
    if bash is None:
        return ["/bin/sh", "-c", _LAUNCHER, "sh", "\n"]
    return [bash, "--norc", "-o" if pipefail else "+o", "pipefail", "-c", _LAUNCHER, "bash", "\n"]


def as_line(command: str) -> bytes:
    if "\0" in command:
        raise TerminalError("the command holds a NUL character, which no shell can run")
    # The launcher's $1 is a line break. The leading space keeps eval from reading a dash as an option.
    quoted = command.replace("'", "'\\''").replace("\n", "'\"$1\"'")
    try:
        return f"' {quoted}'\n".encode()
    except UnicodeEncodeError:
        raise TerminalError("the command is not valid Unicode text") from None


@functools.cache
def _find_bash(path: str | None) -> str | None:
    return shutil.which("bash", path=path)
