"""Reads a view into the exact change that would be applied, and keeps that until it is."""

import json
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path, PurePath
from typing import NamedTuple

from tareas.changes.describing import describe
from tareas.changes.versions import Edit, Version
from tareas.records import Diff
from tareas_workers.workspace.view.commits import Branch, Commits
from tareas_workers.workspace.view.disk import is_folder, write_whole
from tareas_workers.workspace.view.errors import ChangedMeanwhileError, named
from tareas_workers.workspace.view.layers import Touched, touched
from tareas_workers.workspace.view.repository import Repository, is_top
from tareas_workers.workspace.view.uncommitted import CARRIED, Checkout, takes_away
from tareas_workers.workspace.view.view import View

# Starts the name of the folder in which an apply keeps its files, where that has to be in the working folder.
STAGING = ".tareas-apply-"


class State(NamedTuple):
    mode: int
    # Empty for a folder.
    sha256: str = ""

    @classmethod
    def of(cls, version: Version | None) -> "State | None":
        return version and cls(version.mode, version.sha256)


class Entry(NamedTuple):
    path: str
    before: State | None
    after: State | None
    # The date to give a file, in nanoseconds. None for the time of the apply.
    mtime: int | None = None

    @property
    def is_folder(self) -> bool:
        return any(side and stat.S_ISDIR(side.mode) for side in (self.before, self.after))


@dataclass(frozen=True)
class Change:
    # In the order in which they are applied.
    entries: list[Entry]
    branches: list[Branch]
    diff: Diff
    # What the person should know besides, as sentences.
    remarks: list[str]
    # Why it cannot be applied.
    problem: str | None

    @property
    def is_empty(self) -> bool:
        return not (self.entries or self.branches or self.problem)

    def save(self, file: Path) -> None:
        diff = self.diff.model_dump(mode="json", exclude={"patch"})
        write_whole(file, json.dumps(asdict(self) | {"diff": diff}).encode())

    @classmethod
    def load(cls, file: Path) -> "Change":
        saved = json.loads(file.read_bytes())
        entries = [
            Entry(path, old and State(*old), new and State(*new), mtime)
            for path, old, new, mtime in saved["entries"]
        ]
        branches = [Branch(*branch) for branch in saved["branches"]]
        return cls(entries, branches, Diff.model_validate(saved["diff"]), saved["remarks"], saved["problem"])


def read_change(view: View, mask: Callable[[str], str], spare_branch: str, *, for_review: bool) -> Change:
    """`spare_branch` names the run's commits where the name that it gave them is taken."""
    reader = _Reader(view, for_review)
    # A repository and its linked worktrees share their branches.
    distinct = {checkout.repository.common_dir: checkout for checkout in reversed(reader.checkouts)}
    taken = [Commits(checkout, spare_branch) for checkout in distinct.values()]
    branches = [branch for each in taken for branch in each.branches]
    diff = describe(
        reader.edits(),
        mask,
        branch=", ".join(branch.name for branch in branches) or None,
        commits=[commit for each in taken for commit in each.commits],
        committed=chain.from_iterable(each.edits() for each in taken),
    )
    carried = {path for each in taken for path in each.carried}
    files = tuple(
        file.model_copy(update={"notices": (CARRIED, *file.notices)})
        if file.committed and file.path in carried
        else file
        for file in diff.files
    )
    # After a push these are mostly the files that were pushed, which the person has seen.
    put_back = set() if view.pushed else reader.gits_doing - {file.path for file in files}
    remarks = [
        reader.folder_modes
        and f"Not applied: the new permissions of the folder {named(reader.folder_modes)}.",
        carried and f"The commits hold your uncommitted work in {named(carried)}.",
        reader.left_out
        and f"Not applied, as caches, git's own, ignored or special files: {named(reader.left_out)}.",
        put_back and f"Left as you have them, since git may have reset or removed them: {named(put_back)}.",
    ]
    problems = [
        reader.drifted and str(ChangedMeanwhileError(reader.drifted)),
        reader.undone and f"It would undo your work in {named(reader.undone)}.",
    ]
    return Change(
        reader.entries(),
        branches,
        diff.model_copy(update={"files": files}),
        [mask(remark) for remark in remarks if remark],
        mask(" ".join(problem for problem in problems if problem)) or None,
    )


class _Reader:
    def __init__(self, view: View, for_review: bool) -> None:
        self._view, self._for_review = view, for_review
        self.left_out: set[str] = set()
        self.gits_doing: set[str] = set()
        self.drifted: set[str] = set()
        self.undone: set[str] = set()
        self._bare: dict[str, bool] = {}
        self._files: list[Entry] = []
        # What git may have removed, with the hash of each file.
        self._removed: list[tuple[Touched, str]] = []
        self._found = [found for found in touched(view.layer, self._counts) if self._counts(found)]
        self.folder_modes = {
            path
            for path, real, seen in self._found
            if real and seen and is_folder(real) and is_folder(seen) and real.st_mode != seen.st_mode
        }
        # A folder that holds a repository is only looked into if the run wrote in it.
        inner = (view.folder / found.path for found in self._found if is_folder(found.real))
        tops = (Repository.of(folder) for folder in inner if is_top(folder))
        self.checkouts = [Checkout(view, each) for each in (view.repository, *tops) if each]
        self.left_out.update(tag for checkout in self.checkouts for tag in checkout.new_tags())

    def edits(self) -> Iterator[Edit]:
        """Read one at a time, since each holds its contents."""
        groups = self._by_checkout()
        aside = {checkout: self._set_aside(checkout, files) for checkout, files in groups.items()}
        may_have_moved = False
        for checkout, files in groups.items():
            wanted = (found for found in files if found.path not in aside[checkout])
            for edit in self._edits(checkout, wanted):
                may_have_moved = may_have_moved or (self._for_review and takes_away(edit, checkout))
                yield edit
        # What the change takes away may now be in an ignored file, in any form, so those come along.
        for checkout, files in groups.items():
            rest = (found for found in files if found.path in aside[checkout])
            if may_have_moved:
                yield from self._edits(checkout, rest)
            else:
                self.left_out.update(found.path for found in rest if not is_folder(found.seen or found.real))
        # An untracked file that turns up under another name was moved, so removing it loses nothing.
        arrived = {file.after.sha256 for file in self._files if file.after and file.after != file.before}
        for found in (found for found, sha256 in self._removed if sha256 in arrived):
            self.gits_doing.remove(found.path)
            yield self._take(found, *self._edit(found))

    def _edits(self, checkout: Checkout | None, files: Iterable[Touched]) -> Iterator[Edit]:
        for found in files:
            edit, has_drifted = self._edit(found)
            if not self._is_a_change(found, edit, has_drifted):
                continue
            if checkout and checkout.is_gits_doing(edit):
                if edit.before != edit.after:
                    self.gits_doing.add(found.path)
                if edit.before and edit.before.size and not edit.after:
                    self._removed.append((found, edit.before.sha256))
                continue
            if not has_drifted and checkout and checkout.undoes_work(edit):
                self.undone.add(found.path)
            yield self._take(found, edit, has_drifted)

    def _edit(self, found: Touched) -> tuple[Edit, bool]:
        """Also whether something else has changed the file since the run began."""
        before, has_drifted = self._view.originals.version(found)
        is_there = found.seen and not is_folder(found.seen)
        after = _read(self._view.layer.upper / found.path) if is_there else None
        return Edit(found.path, before, after), has_drifted

    def _is_a_change(self, found: Touched, edit: Edit, has_drifted: bool) -> bool:
        if edit.before != edit.after or edit.after is None:
            return edit.before != edit.after
        if has_drifted:
            # With no copy of the original, another run may have made the same change, as to a counter.
            return not self._view.originals.has_copy(found.path)
        # All that an empty file says is its date, as with `touch stamp` and `find -newer stamp`.
        mtime = self._mtime(found)
        return bool(not edit.after.size and found.real and mtime not in (None, found.real.st_mtime_ns))

    def _mtime(self, found: Touched) -> int | None:
        """After a review it is the apply's, or `make` would take what was built meanwhile for newer."""
        return found.seen.st_mtime_ns if found.seen and not self._for_review else None

    def _take(self, found: Touched, edit: Edit, has_drifted: bool) -> Edit:
        if has_drifted:
            self.drifted.add(found.path)
        self._files.append(Entry(found.path, State.of(edit.before), State.of(edit.after), self._mtime(found)))
        return edit

    def entries(self) -> list[Entry]:
        """Folders come and go with their files. A request cannot name an empty one."""
        needed = {str(each) for file in self._files for each in (file.path, *PurePath(file.path).parents)}
        entries, layer = list(self._files), self._view.layer
        for path, real, seen in self._found:
            if is_folder(real) != is_folder(seen):
                folder = (layer.lower if is_folder(real) else layer.upper) / path
                if path in needed or not (self._for_review or any(folder.iterdir())):
                    state = State(folder.lstat().st_mode)
                    entries.append(Entry(path, state, None) if is_folder(real) else Entry(path, None, state))
        removals = sorted((entry for entry in entries if not entry.after), key=_path, reverse=True)
        return removals + sorted((entry for entry in entries if entry.after), key=_path)

    def _counts(self, found: Touched) -> bool:
        path, real, seen = found
        name, layer = PurePath(path).name, self._view.layer
        if name.lower() == ".git" or name.startswith(STAGING):
            if real is None and seen:
                self.left_out.add(path)
            return False
        sides = [
            side / path for side, about in ((layer.lower, real), (layer.upper, seen)) if is_folder(about)
        ]
        is_cache = name == "__pycache__" or any(os.path.lexists(side / "CACHEDIR.TAG") for side in sides)
        kinds = {stat.S_IFMT(about.st_mode) for about in (real, seen) if about}
        if (
            is_cache
            or self._is_bare_repository(path.rpartition("/")[0])
            or kinds - {stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK}
        ):
            self.left_out.add(path)
            return False
        return True

    def _is_bare_repository(self, folder: str) -> bool:
        """Git takes any folder with these names in it for a repository's own, and obeys its settings."""
        if folder not in self._bare:
            sides = (self._view.layer.lower / folder, self._view.layer.upper / folder)
            names = {name.lower() for side in sides if side.is_dir() for name in os.listdir(side)}  # noqa: PTH208
            self._bare[folder] = "head" in names and ("commondir" in names or {"objects", "refs"} <= names)
        return self._bare[folder]

    def _by_checkout(self) -> dict[Checkout | None, list[Touched]]:
        innermost_first = sorted(self.checkouts, key=lambda checkout: -len(checkout.prefix))
        groups = defaultdict(list)
        for found in self._found:
            if not (is_folder(found.real) and is_folder(found.seen)):
                groups[next((c for c in innermost_first if found.path.startswith(c.prefix)), None)].append(
                    found
                )
        return groups

    def _set_aside(self, checkout: Checkout | None, files: list[Touched]) -> set[str]:
        """A review leaves out ignored files as noise. Without one, they may be a task's own records."""
        if checkout is None:
            return set()
        paths = [found.path.removeprefix(checkout.prefix) for found in files]
        if self._for_review:
            unwanted = {path for path in checkout.repository.ignored(paths) if path not in checkout.head}
        else:
            unwanted = checkout.repository.run_by_git(paths)
        return {checkout.prefix + path for path in unwanted}


def _read(file: Path) -> Version:
    version = Version.read(file)
    return version._replace(mode=version.mode & ~(stat.S_ISUID | stat.S_ISGID))


def _path(entry: Entry) -> str:
    return entry.path
