"""Keeps what ran in the sandbox from planting code for a git command that runs outside it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tareas_workers.git_guard.check import check_repositories
from tareas_workers.git_guard.config import refusal
from tareas_workers.sandbox.links import passes_through

# Each costs three mounts at every command. The rest are still checked before a command leaves.
_MOST_PROTECTED = 16

_OVERRIDES = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "safe.bareRepository": "explicit",
    "protocol.ext.allow": "never",
}
_CONFIG_IN_HOME = (".gitconfig", ".config/git/config", ".ssh/config")
_PLACE_VARIABLES = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_EXEC_PATH", "GIT_TEMPLATE_DIR", "BASH_ENV")


def protected(workdir: Path) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    """What to mount read-only, and what to bind onto itself first so that it cannot be renamed.

    It covers the repository at `workdir` and those directly in it. No path holds a link, because
    mounting one would hand the sandbox whatever it leads to.
    """
    pinned = _git_dirs_near(workdir.resolve())[:_MOST_PROTECTED]
    read_only = []
    for git_dir in pinned:
        with suppress(OSError):
            (git_dir / "hooks").mkdir()
        with suppress(OSError):
            (git_dir / "config").touch(exist_ok=False)
        read_only += [git_dir / name for name in ("config", "config.worktree", "hooks")]
    return tuple(filter(_is_mountable, read_only)), tuple(pinned)


def outside_environment(env: Mapping[str, str], workdir: Path) -> dict[str, str]:
    """`env` for a command that is about to leave. Raises TerminalError where it must not."""
    top = workdir.resolve()
    places = [Path(env["HOME"], name) for name in _CONFIG_IN_HOME if env.get("HOME")]
    for place in [*places, *(Path(env[name]) for name in _PLACE_VARIABLES if env.get(name))]:
        if passes_through(place, top):
            raise refusal(f'the sandbox can write "{place}"', "Give the task a workdir of its own")
    # An empty PATH would mean the current folder.
    path = _path_outside(env.get("PATH", ""), top) or _path_outside(os.defpath, top) or os.devnull
    guarded = {**env, "PATH": path, **_overrides_after(env.get("GIT_CONFIG_COUNT") or "0")}
    try:
        check_repositories(top, guarded)
    except OSError as error:
        raise refusal(
            f'"{error.filename}" cannot be checked: {error.strerror}', "Correct or remove it"
        ) from None
    return guarded


def _git_dirs_near(top: Path) -> list[Path]:
    folders = []
    with suppress(OSError), os.scandir(top) as entries:
        folders = sorted(entry.path for entry in entries if entry.is_dir(follow_symlinks=False))
    # What `rm -r` leaves of a repository has no HEAD, and is let go so that a second try removes it.
    inner = [Path(folder, ".git") for folder in folders if os.path.lexists(f"{folder}/.git/HEAD")]
    return [path for path in [top / ".git", *inner] if _is_mountable(path) and path.is_dir()]


def _is_mountable(path: Path) -> bool:
    try:
        return not path.is_symlink() and (path.is_file() or (path.is_dir() and os.access(path, os.X_OK)))
    except OSError:
        return False


def _path_outside(path: str, top: Path) -> str:
    return os.pathsep.join(entry for entry in path.split(os.pathsep) if not passes_through(Path(entry), top))


def _overrides_after(count: str) -> dict[str, str]:
    if not count.isdecimal():
        raise refusal(f'GIT_CONFIG_COUNT is "{count}"', "Set it to a whole number, or leave it out")
    variables = {"GIT_CONFIG_COUNT": str(int(count) + len(_OVERRIDES))}
    for index, (key, value) in enumerate(_OVERRIDES.items(), int(count)):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables
