"""Finds every folder that git could take for a repository's own, starting from a working folder."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from tareas_workers.git_guard.config import require_small_file
from tareas_workers.sandbox.links import destination


@dataclass
class Found:
    git_dirs: set[Path] = field(default_factory=set)
    links: list[Path] = field(default_factory=list)


def search(top: Path) -> Found:
    """Nothing is skipped, since a repository can be hidden anywhere, even in another's objects."""
    found = Found()
    folders = [str(top)]
    while folders:
        folder = folders.pop()
        names = set()
        for entry in _entries(folder):
            # Some file systems ignore case.
            names.add(name := entry.name.casefold())
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
                continue
            if entry.is_symlink():
                found.links.append(Path(entry.path))
            if name == ".git" and (named := _named_by(Path(entry.path))):
                found.git_dirs.add(named)
        if "head" in names and ("commondir" in names or {"objects", "refs"} <= names):
            found.git_dirs.add(Path(folder))
    return found


def common_dir(git_dir: Path) -> Path:
    """Where its config and hooks are: a linked worktree has none of its own."""
    file = git_dir / "commondir"
    return destination(git_dir / _path_in(file)) if os.path.lexists(file) else git_dir


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except FileNotFoundError:
        return []
    except PermissionError:
        # Git can use a folder that it may enter but not list.
        if os.access(folder, os.X_OK):
            raise
        return []


def _named_by(dot_git: Path) -> Path | None:
    target = destination(dot_git)
    if target.is_dir():
        return target
    # Tools such as uv leave an empty one in their caches.
    text = _path_in(target) if target.is_file() else ""
    return (
        destination(dot_git.parent / text.removeprefix("gitdir: ")) if text.startswith("gitdir: ") else None
    )


def _path_in(file: Path) -> str:
    require_small_file(file)
    return os.fsdecode(file.read_bytes().rstrip(b"\r\n").partition(b"\0")[0])
