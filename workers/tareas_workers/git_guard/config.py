"""Reads git's config with git itself, so that the two cannot understand a file differently."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from tareas_workers.errors import TerminalError

_TIMEOUT_SECS = 10
_LARGEST_FILE = 1024**2


class Setting(NamedTuple):
    file: Path | None
    key: str
    value: str


def of_file(file: Path, env: Mapping[str, str]) -> list[Setting]:
    """What one file says, without the files that it includes. Nothing if it is missing."""
    if not os.path.lexists(file):
        return []
    require_small_file(file)
    return _list(["--file", str(file), "--no-includes"], env)


def of_user(env: Mapping[str, str]) -> list[Setting]:
    """What holds outside any repository, weakest first."""
    return _list([], env)


def of_repository(top: Path, env: Mapping[str, str]) -> list[Setting]:
    """All that holds in a repository, weakest first."""
    return _list([], env, top)


def require_small_file(file: Path) -> None:
    # Reading a pipe would wait for ever.
    if file.is_symlink() or not file.is_file() or file.stat().st_size > _LARGEST_FILE:
        raise refusal(f'"{file}" is not a small, plain file', "Replace or remove it")


def refusal(cause: str, remedy: str) -> TerminalError:
    # The names in it were chosen inside the sandbox, and it may be shown on a terminal.
    text = "".join(letter if letter.isprintable() else "?" for letter in f"{cause}. {remedy}")
    return TerminalError(f"the command cannot leave the sandbox: {text}")


def git(options: list[str], env: Mapping[str, str], folder: Path | None = None) -> str:
    """What `git config` prints, in `folder` or outside any repository."""
    program = shutil.which("git", path=env["PATH"])
    if program is None:
        raise refusal("git is needed to check the working folder, and is not on the PATH", "Install git")
    try:
        listing = subprocess.run(
            [program, "config", *options],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd=folder or "/",
            env=env if folder else {**env, "GIT_DIR": os.devnull},
            timeout=_TIMEOUT_SECS,
        )
    except subprocess.TimeoutExpired:
        raise refusal(f"git took over {_TIMEOUT_SECS} seconds to read its config", "Try again") from None
    if listing.returncode != 0:
        raise refusal(f"git cannot read its config ({os.fsdecode(listing.stderr).strip()})", "Correct it")
    return os.fsdecode(listing.stdout)


def _list(options: list[str], env: Mapping[str, str], folder: Path | None = None) -> list[Setting]:
    fields = git([*options, "--list", "--null", "--show-origin"], env, folder).split("\0")[:-1]
    settings = []
    for origin, entry in zip(fields[::2], fields[1::2], strict=True):
        kind, _, file = origin.partition(":")
        key, _, value = entry.partition("\n")
        settings.append(Setting(Path(file) if kind == "file" else None, key, value))
    return settings
