"""Reads and writes a file from where a command would run, so that it sees and changes just what one would."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tareas.text import clip
from tareas_workers.effects.commands import Commands
from tareas_workers.errors import TerminalError
from tareas_workers.runs.early_exits import failed
from tareas_workers.sandbox.bubblewrap import Bubblewrap
from tareas_workers.terminal import Result
from tareas_workers.workspace.view.errors import ViewError
from tareas_workers.workspace.view.git import run_to_end

# Where realpath has no -m there is no sandbox either, and the path comes resolved.
_READ = r"""
fail() { echo "$1" >&2; exit 1; }
case $1 in "~/"*) file=$HOME/${1#??} ;; *) file=$1 ;; esac
real=$(realpath -m -- "$file" 2>/dev/null) || real=$file
[ ! -L "$real" ] || fail "It is a link that cannot be followed"
[ -e "$real" ] || { printf '%s\0missing\0' "$real"; exit; }
[ ! -d "$real" ] || fail "It is a folder. Use terminal to list it"
[ -f "$real" ] || fail "It is not an ordinary file"
if [ -x "$real" ]; then kind=program; else kind=plain; fi
printf '%s\0%s\0' "$real" "$kind"
head -c "$2" -- "$real"
"""
# The file is replaced only once all of it has arrived, so a full disk or a killed worker loses nothing.
# A sandbox dies with its worker and cannot remove its draft, so the run's next write in that folder does.
_WRITE = r"""
set -e
fail() { echo "$1" >&2; exit 1; }
[ ! -e "$1" ] || [ -w "$1" ] || fail "It is read-only"
mkdir -p -- "${1%/*}/"
drafts=${1%/*}/.tareas-$3- draft=${1%/*}/.tareas-$3-$4
trap 'rm -f -- "$drafts"*' EXIT
trap '' PIPE
[ ! -e "$1" ] || cp -p -- "$1" "$draft" 2>/dev/null || cp -- "$1" "$draft"
cat >"$draft"
[ $(wc -c <"$draft") -eq "$2" ] || fail "Only a part of it arrived"
mv -f -- "$draft" "$1"
"""


class FileError(Exception):
    """Its text is for the agent."""


class File(NamedTuple):
    # With every link followed.
    path: Path
    # None if there is no such file.
    content: bytes | None
    is_program: bool
    # What the sandbox has to add, such as that it hides the path.
    note: str


def read(commands: Commands, path: str, most: int, *, read_only: bool = False) -> File:
    """Up to `most` bytes. `read_only` is for the sandbox of that grant."""
    workspace = commands.workspace
    if not (read_only or workspace.is_sandboxed):
        # Rules see ~name quoted, as the name of a folder, so only ~/ is the home.
        path = os.path.realpath(Path(path).expanduser() if path.startswith("~/") else workspace.folder / path)
    output, note = _run(commands, _READ, [path, str(most)], b"", read_only)
    real, kind, content = output.split(b"\0", 2)
    return File(Path(os.fsdecode(real)), None if kind == b"missing" else content, kind == b"program", note)


def write(commands: Commands, file: File, content: bytes) -> str:
    """Returns what the sandbox has to add, such as that it undid the change."""
    words = [str(file.path), str(len(content)), commands.workspace.run_folder.name, os.urandom(8).hex()]
    return _run(commands, _WRITE, words, content, False)[1]


def _run(
    commands: Commands, script: str, words: list[str], given: bytes, read_only: bool
) -> tuple[bytes, str]:
    workspace = commands.workspace
    # An edit reads its file before anyone has approved it, so no program or variable of the task may run.
    env = {"PATH": os.defpath}
    line = ["/bin/sh", "-c", script, "sh", *words]
    try:
        with workspace.bounds({}, {}, outside=False, own=False, keeps_nothing=read_only) as bounds:
            if bounds.sandbox is None:
                done = run_to_end(subprocess.Popen, [*bounds.prefix, *line], env, given)
            else:
                sandbox = replace(bounds.sandbox, proxy=None, variables=None)
                bubblewrap = Bubblewrap(sandbox, workspace.folder, bounds.prefix)
                try:
                    done = run_to_end(bubblewrap.start, line, env, given)
                finally:
                    bubblewrap.await_end()
    except ViewError:
        raise FileError("It took too long.") from None
    except (TerminalError, OSError) as error:
        raise failed(f"A file tool could not start: {error}.") from None
    result = Result(int(bool(done.error)), f"{done.error}." if done.error else "", "exited")
    if bounds.sandbox:
        result = workspace.sandbox.explained(f'"{words[0]}"', bounds.sandbox, result, commands.mask)
    if fault := workspace.sandbox.fault:
        raise failed(f"An edit {fault}: {clip(words[0], 300)}")
    if done.error:
        raise FileError(result.output.strip())
    return done.output, result.output.strip()
