"""Finds every folder that git could take for a repository's own, starting from a working folder."""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tareas_workers.git_guard.config import require_small_file
from tareas_workers.sandbox.links import destination


@dataclass
class Found:
    git_dirs: set[Path] = field(default_factory=set)
    # Whatever is named .git: a folder, or a file or link that names one.
    dot_gits: list[Path] = field(default_factory=list)
    links: list[str] = field(default_factory=list)


def walk(tops: Sequence[Path], *, opening: bool = False) -> Found:
    """Nothing is skipped, since a repository can be hidden anywhere, even in another's objects."""
    found = Found()
    folders = list(map(str, tops))
    while folders:
        folder = folders.pop()
        names = set()
        for entry in entries(folder, opening=opening):
            # Some file systems ignore case.
            names.add(name := entry.name.casefold())
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            elif entry.is_symlink():
                found.links.append(entry.path)
            if name == ".git":
                found.dot_gits.append(Path(entry.path))
        if "head" in names and ("commondir" in names or {"objects", "refs"} <= names):
            found.git_dirs.add(Path(folder))
    return found


def common_dir(git_dir: Path) -> Path:
    """Where its config and hooks are: a linked worktree has none of its own."""
    file = git_dir / "commondir"
    return destination(git_dir / path_in(file)) if os.path.lexists(file) else git_dir


def entries(folder: str, *, opening: bool = False) -> list[os.DirEntry[str]]:
    """Git can use a folder that it may enter but not list. That is an OSError, unless `opening` mends it."""
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []
    except OSError as error:
        if isinstance(error, PermissionError) and not os.access(folder, os.X_OK):
            return []
        if not opening:
            raise
        with suppress(OSError):
            if isinstance(error, PermissionError):
                Path(folder).chmod(Path(folder).stat().st_mode | stat.S_IRUSR)
                return list(os.scandir(folder))
        return []


def named_by(dot_git: Path) -> Path | None:
    target = destination(dot_git)
    if target.is_dir() or not target.exists():
        return target
    # Tools such as uv leave an empty one in their caches.
    text = path_in(target) if target.is_file() else ""
    return (
        destination(dot_git.parent / text.removeprefix("gitdir: ")) if text.startswith("gitdir: ") else None
    )


def path_in(file: Path) -> str:
    require_small_file(file)
    return os.fsdecode(file.read_bytes().rstrip(b"\r\n").partition(b"\0")[0])
