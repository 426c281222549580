"""Runs git for the worker itself: with no hooks, no network and no optional writes."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tareas.text import clip, one_line
from tareas_workers.git_guard.guard import environment_for_git
from tareas_workers.workspace.view.errors import ViewError

# `Popen`, or something like it that starts the program in a sandbox.
Start = Callable[..., subprocess.Popen[bytes]]

_TIMEOUT_SECS = 120
_SAFELY = (
    *("--no-optional-locks", "--no-replace-objects", "-c", f"core.hooksPath={os.devnull}"),
    *("-c", "core.fsmonitor=false", "-c", "core.splitIndex=false", "-c", "gc.auto=0"),
)


class Done(NamedTuple):
    output: bytes
    # None if it succeeded.
    error: str | None


def run_to_end(start: Start, command: Sequence[str], env: Mapping[str, str], given: bytes = b"") -> Done:
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # Killed along with the worker, git would leave its lock files in the repository.
    with start(command, env=env, start_new_session=True, **pipes) as process:
        try:
            output, errors = process.communicate(given, _TIMEOUT_SECS)
        except subprocess.TimeoutExpired:
            process.kill()
            raise ViewError(f"{command[0]} took over {_TIMEOUT_SECS} seconds.") from None
    said = one_line(clip(errors.decode(errors="replace").strip().rstrip("."), 500))
    return (
        Done(output, said or f"exit status {process.returncode}")
        if process.returncode
        else Done(output, None)
    )


def git(
    folder: Path,
    *arguments: str,
    given: bytes = b"",
    env: Mapping[str, str] | None = None,
    may_fail: bool = False,
    start: Start = subprocess.Popen,
) -> bytes:
    """What git prints. Unless `start` shows the view, the settings that it obeys are the person's own."""
    # With no protocol allowed, a missing object starts no fetch.
    env = {**environment_for_git(folder), "GIT_ALLOW_PROTOCOL": "none", **(env or {})}
    try:
        output, error = run_to_end(start, ["git", "-C", str(folder), *_SAFELY, *arguments], env, given)
    except FileNotFoundError:
        raise ViewError("git is not on the PATH, and the folder is in a repository. Install git.") from None
    if error and not may_fail:
        raise ViewError(f"git failed: {error}.")
    return b"" if error else output


def fields(output: bytes, end: str = "\0") -> list[str]:
    return os.fsdecode(output).split(end)[:-1]


def refs_in(listing: bytes) -> dict[str, str]:
    """From lines of a name and an id."""
    return {name: tip for name, _, tip in (line.rpartition(" ") for line in fields(listing, "\n"))}


def joined(texts: Sequence[str], end: str = "\0") -> bytes:
    return os.fsencode("".join(text + end for text in texts))
