"""Keeps what ran in the sandbox from planting code for a git command that runs outside it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tareas_workers.errors import TerminalError
from tareas_workers.git_guard.check import check_repositories
from tareas_workers.git_guard.config import refusal
from tareas_workers.git_guard.search import common_dir, named_by, path_in
from tareas_workers.sandbox.links import destination, passes_through

# Each costs three mounts at every command. The rest are still checked before a command leaves.
_MOST_PROTECTED = 16

_OVERRIDES = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "safe.bareRepository": "explicit",
    "protocol.ext.allow": "never",
}
_CONFIG_IN_HOME = (".gitconfig", ".config/git/config", ".ssh/config")
_CONFIG_VARIABLES = ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL")
_PLACE_VARIABLES = (*_CONFIG_VARIABLES, "GIT_EXEC_PATH", "GIT_TEMPLATE_DIR", "BASH_ENV")


def protected(workdir: Path, *, nested: bool = True) -> tuple[tuple[Path, ...], tuple[Path, ...]]:
    """What to mount read-only, and what to bind onto itself first so that it cannot be renamed.

    It covers the repository at `workdir`, and with `nested` those directly in it. No path holds a link,
    because mounting one would hand the sandbox whatever it leads to.
    """
    top = workdir.resolve()
    pinned = [path for path in _git_dirs_near(top) if nested or path.parent == top][:_MOST_PROTECTED]
    read_only = [top / ".git"] if (top / ".git").is_file() else []
    if common := repository_of_worktree(top):
        own = named_by(top / ".git") or common
        # The other checkouts are not this task's.
        others = [path for path in own.parent.iterdir() if path != own]
        read_only += [common / "HEAD", common / "index", *others[:_MOST_PROTECTED]]
        read_only += [own / name for name in ("commondir", "gitdir", "config.worktree")]
    for git_dir in [*pinned, *filter(None, [common])]:
        with suppress(OSError):
            (git_dir / "hooks").mkdir()
        with suppress(OSError):
            (git_dir / "config").touch(exist_ok=False)
        read_only += [git_dir / name for name in ("config", "config.worktree", "hooks")]
    return tuple(filter(_is_mountable, read_only)), tuple(pinned)


def repository_of_worktree(top: Path) -> Path | None:
    """The git folder of a linked worktree. A command can write `.git`, so that folder must name it back."""
    with suppress(OSError, TerminalError):
        if (top / ".git").is_file() and (own := named_by(top / ".git")) and own.parent.name == "worktrees":
            common, back = own.parent.parent, destination(own / path_in(own / "gitdir"))
            if back == top / ".git" and common_dir(own) == common and not own.is_relative_to(top):
                return common
    return None


def environment_for_git(top: Path) -> dict[str, str]:
    """For the worker's own calls, which must not find a git that a command has written."""
    env = {name: os.environ[name] for name in ("HOME", *_CONFIG_VARIABLES) if name in os.environ}
    return env | {"PATH": _path_outside(os.environ.get("PATH", ""), top) or os.devnull}


def outside_environment(env: Mapping[str, str], workdir: Path) -> dict[str, str]:
    """`env` for a command that is about to leave. Raises TerminalError where it must not."""
    guarded = guarded_environment(env, workdir)
    try:
        check_repositories(workdir.resolve(), guarded)
    except OSError as error:
        raise refusal(
            f'"{error.filename}" cannot be checked: {error.strerror}', "Correct or remove it"
        ) from None
    return guarded


def guarded_environment(env: Mapping[str, str], workdir: Path) -> dict[str, str]:
    """`env` with git's hooks off, and with nothing that leads into the working folder."""
    top = workdir.resolve()
    places = [Path(env["HOME"], name) for name in _CONFIG_IN_HOME if env.get("HOME")]
    for place in [*places, *(Path(env[name]) for name in _PLACE_VARIABLES if env.get(name))]:
        if passes_through(place, top):
            raise refusal(f'the sandbox can write "{place}"', "Give the task a workdir of its own")
    # An empty PATH would mean the current folder.
    path = _path_outside(env.get("PATH", ""), top) or _path_outside(os.defpath, top) or os.devnull
    return with_settings({**env, "PATH": path}, [*_OVERRIDES.items()])


def with_settings(env: Mapping[str, str], settings: Sequence[tuple[str, str]]) -> dict[str, str]:
    """`env`, with settings that git takes over those of any file."""
    if not (count := env.get("GIT_CONFIG_COUNT") or "0").isdecimal():
        raise refusal(f'GIT_CONFIG_COUNT is "{count}"', "Set it to a whole number, or leave it out")
    variables = {**env, "GIT_CONFIG_COUNT": str(int(count) + len(settings))}
    for index, (key, value) in enumerate(settings, int(count)):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables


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
