"""Undoes what a command left in its folder for git to run: hooks, settings, and pointers to other ones.

No mount can keep a file from being made, so the folder is compared with how it was before the command.
Nothing is lost: what is undone stays beside its place, under a name that git does not read.
"""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from tareas_workers.errors import TerminalError
from tareas_workers.git_guard import config, search
from tareas_workers.git_guard.config import Setting
from tareas_workers.git_guard.keys import is_inert
from tareas_workers.sandbox.links import destination, trail

SUFFIX = ".disarmed"
_HOOK = re.compile(
    r"(pre|post|prepare|commit|applypatch|proc|reference|push|sendemail|fsmonitor|p4)-[\w-]+|update"
)
_WORD = re.compile(r"""[^\s"'!;|&<>()]+""")
_INCLUDE = re.compile(r"include(if\..*)?\.path")
_LARGEST_FILE = 16 * 1024**2
_MOST_ROUNDS = _MOST_KEYS = 20


class _File(NamedTuple):
    mode: int
    # Or a link's target. As Latin-1, which carries any bytes.
    content: str


class Undone(NamedTuple):
    paths: list[str]
    failed: list[str]


class Survey(BaseModel):
    """All that git would run, or be led by, in the folders that a command can write."""

    model_config = ConfigDict(defer_build=True)

    roots: list[str]
    # Links in git's own folders, and files that send git to a folder that was not surveyed.
    pointers: dict[str, _File] = {}
    configs: dict[str, _File] = {}
    # By config file: those of its settings that could start a program.
    settings: dict[str, list[tuple[str, str]]] = {}
    programs: dict[str, _File] = {}


class Guard:
    """`env` is for git, and its PATH must not lead into the folders."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._parsed: dict[tuple[Path, _File], list[Setting] | None] = {}

    def survey(self, roots: Sequence[Path]) -> Survey:
        found = Survey(roots=list(map(str, roots)))
        # A person's own config can lie in the folder, as in a repository of dotfiles.
        list(self._read([*{s.file for s in self._of_user if s.file}], roots, found))
        for git_dir, trees in _repositories(roots, found).items():
            common = git_dir.parent.parent if _is_a_worktrees(git_dir) else git_dir
            files = [common / "config", git_dir / "config.worktree"]
            settings = [*self._of_user, *self._read(files, roots, found)]
            trees += [git_dir / value for _, key, value in settings if key == "core.worktree"]
            for path in self._programs(common, trees or [git_dir], settings):
                found.programs |= _files(_way_within(path, roots))
        return found

    def undo_since(self, before: Survey) -> Undone:
        undone = Undone([], [])
        # One kind at a time, since pointers decide which settings count, and settings which programs.
        for _ in range(_MOST_ROUNDS):
            now = self.survey(list(map(Path, before.roots)))
            keys = {
                path: {key for key, value in settings if (key, value) not in before.settings.get(path, ())}
                for path, settings in now.settings.items()
            }
            paths = (
                _changed(now.pointers, before.pointers, undone.failed)
                or [path for path in _changed(now.configs, before.configs, undone.failed) if keys[path]]
                or _changed(now.programs, before.programs, undone.failed)
            )
            if not paths:
                return undone
            old = before.pointers | before.configs | before.programs
            for path in paths:
                try:
                    _set_aside(Path(path))
                    if path in old:
                        _write(Path(path), old[path])
                    elif keys.get(path) and path not in undone.paths:
                        self._rewrite_without(keys[path], Path(path), now.configs[path])
                    undone.paths.append(path)
                except OSError:
                    undone.failed.append(path)
        return Undone(undone.paths, undone.failed + paths)

    @cached_property
    def _of_user(self) -> list[Setting]:
        with suppress(TerminalError):
            return config.of_user(self._env)
        return []

    def _read(self, files: list[Path], roots: Sequence[Path], found: Survey) -> Iterator[Setting]:
        for file in files:
            way = _files(_way_within(file, roots))
            for name, state in way.items():
                if stat.S_ISLNK(state.mode):
                    found.pointers[name] = state
                    continue
                settings = self._parse(Path(name), state)
                risky = [(s.key, s.value) for s in settings or () if _is_risky(s, file.parent, roots)]
                found.configs[name] = state
                found.settings[name] = [("", state.content)] if settings is None else risky
                for setting in settings or ():
                    included = file.parent / self._expanded(setting.value)
                    if _INCLUDE.fullmatch(setting.key) and included not in files and len(files) < _MOST_KEYS:
                        files.append(included)
                    yield setting

    def _parse(self, file: Path, state: _File) -> list[Setting] | None:
        if (file, state) not in self._parsed:
            try:
                self._parsed[file, state] = config.of_file(file, self._env)
            except TerminalError:
                return None
        return self._parsed[file, state]

    def _programs(self, common: Path, trees: list[Path], settings: Sequence[Setting]) -> Iterator[Path]:
        folders = [common / "hooks"]
        for _, key, value in settings:
            if key == "core.hookspath":
                folders += [tree / self._expanded(value) for tree in trees]
            elif not is_inert(key, value) and not key.startswith(("alias.", "include")):
                # A person's own setting, such as a filter, can name a script that the command can write.
                words = [self._expanded(word) for word in _WORD.findall(value) if not word.isalnum()]
                yield from (tree / word for tree in trees for word in words)
        for folder in folders:
            yield folder
            yield from (
                folder / entry.name
                for entry in search.entries(str(folder), opening=True)
                if _HOOK.fullmatch(entry.name.casefold())
            )

    def _expanded(self, path: str) -> str:
        return self._env.get("HOME", "") + path[1:] if path.startswith("~/") else path

    def _rewrite_without(self, keys: set[str], file: Path, state: _File) -> None:
        """A new repository keeps its other settings, such as its remote. The next round checks this."""
        if "" not in keys and len(keys) <= _MOST_KEYS:
            _write(file, state)
            with suppress(TerminalError):
                for key in keys:
                    config.git(["--file", str(file), "--unset-all", "--", key], self._env)


def _repositories(roots: Sequence[Path], found: Survey) -> dict[Path, list[Path]]:
    """Each git folder with its work trees. Pointers to anywhere else are added to `found`."""
    walked = search.walk(roots, opening=True)
    trees: dict[Path, list[Path]] = {git_dir: [] for git_dir in walked.git_dirs}
    for dot_git in walked.dot_gits:
        with suppress(OSError, TerminalError):
            named = search.named_by(dot_git)
            if named and _is_within(named, roots):
                trees.setdefault(named, []).append(dot_git.parent)
            if named is None or named in trees:
                continue
        found.pointers |= _files([dot_git])
    for git_dir in trees:
        if not (_is_a_worktrees(git_dir) and _is_within(git_dir.parent.parent, roots)):
            found.pointers |= _files([git_dir / "commondir"])
    inside = tuple(f"{git_dir}/" for git_dir in trees)
    found.pointers |= _files(Path(link) for link in walked.links if link.startswith(inside))
    return trees


def _is_a_worktrees(git_dir: Path) -> bool:
    with suppress(OSError, TerminalError):
        return git_dir.parent.name == "worktrees" and search.common_dir(git_dir) == git_dir.parent.parent
    return False


def _is_risky(setting: Setting, git_dir: Path, roots: Sequence[Path]) -> bool:
    if setting.key == "core.worktree":
        with suppress(OSError):
            return not _is_within(destination(git_dir / setting.value), roots)
        return True
    return setting.key == "core.hookspath" or not is_inert(setting.key, setting.value)


def _is_within(path: Path, roots: Sequence[Path]) -> bool:
    return any(map(path.is_relative_to, roots))


def _way_within(path: Path, roots: Sequence[Path]) -> list[Path]:
    with suppress(OSError):
        *way, end = trail(path)
        return [place for place in [*filter(os.path.islink, way), end] if _is_within(place, roots)]
    return []


def _files(paths: Iterable[Path]) -> dict[str, _File]:
    """Those that exist and are no folders."""
    found = {}
    for path in paths:
        with suppress(OSError):
            about = path.lstat()
            # What cannot be kept is still told apart from any other file.
            content = b"%d" % about.st_ctime_ns
            mode = 0
            if stat.S_ISLNK(about.st_mode):
                mode, content = about.st_mode, os.fsencode(path.readlink())
            elif stat.S_ISREG(about.st_mode) and about.st_size <= _LARGEST_FILE and os.access(path, os.R_OK):
                mode, content = about.st_mode, path.read_bytes()
            if not stat.S_ISDIR(about.st_mode):
                found[str(path)] = _File(mode, content.decode("latin-1"))
    return found


def _changed(now: Mapping[str, _File], before: Mapping[str, _File], given_up: Sequence[str]) -> list[str]:
    return [path for path, state in now.items() if state != before.get(path) and path not in given_up]


def _set_aside(path: Path) -> None:
    if not os.access(path.parent, os.W_OK):
        path.parent.chmod(path.parent.stat().st_mode | stat.S_IRWXU)
    aside = path.with_name(f"{path.name[:50]}{SUFFIX}")
    while os.path.lexists(aside):
        aside = path.with_name(f"{path.name[:50]}.{os.urandom(4).hex()}{SUFFIX}")
    if path.is_symlink():
        # As text, since git could write through a link of any name.
        _write(aside, _File(stat.S_IFREG | 0o600, os.fsencode(path.readlink()).decode("latin-1")))
        path.unlink()
    else:
        path.rename(aside)


def _write(path: Path, state: _File) -> None:
    content = state.content.encode("latin-1")
    if stat.S_ISLNK(state.mode):
        path.symlink_to(os.fsdecode(content))
    elif stat.S_ISREG(state.mode):
        with path.open("xb") as file:
            file.write(content)
            os.fchmod(file.fileno(), stat.S_IMODE(state.mode))
