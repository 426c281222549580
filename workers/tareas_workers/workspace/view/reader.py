"""Sorts what a run has touched into what is applied and what is left out."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from tareas.changes.versions import Edit, Version
from tareas_workers.workspace.view.disk import is_folder
from tareas_workers.workspace.view.layers import Touched, touched
from tareas_workers.workspace.view.moves import Loss, files_in, moves
from tareas_workers.workspace.view.repository import Repository, is_top
from tareas_workers.workspace.view.uncommitted import Checkout
from tareas_workers.workspace.view.view import View

# Starts the name of the folder in which an apply keeps its files, where that has to be in the working folder.
STAGING = ".tareas-apply-"

# Files that are not to be applied, by their place in the upper layer.
_Aside = dict[Path, tuple[Touched, Checkout | None]]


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


class Reader:
    def __init__(self, view: View, for_review: bool) -> None:
        self._view, self._for_review = view, for_review
        self.left_out: set[str] = set()
        self.gits_doing: set[str] = set()
        self.drifted: set[str] = set()
        self.undone: set[str] = set()
        self.kept: set[str] = set()
        self._losses: list[Loss] = []
        # The places in the view's layers from which nothing is ever applied.
        self._barred = [layer.upper for layer in view.layers if layer != view.layer]
        self._bare: dict[str, bool] = {}
        self._files: list[Entry] = []
        # What git may have removed, with the hash of each file.
        self._removed: list[tuple[Touched, str]] = []
        self._found: list[Touched] = []
        for found in touched(view.layer, self._counts):
            if self._counts(found):
                self._found.append(found)
            elif found.seen:
                self._barred.append(view.layer.upper / found.path)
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
        aside: _Aside = {}
        for checkout, files in self._by_checkout().items():
            unwanted = self._set_aside(checkout, files)
            for found in files:
                if found.path not in unwanted:
                    yield from self._consider(found, checkout)
                elif not is_folder(found.seen or found.real):
                    aside[self._view.layer.upper / found.path] = found, checkout
        yield from self._follow_moves(aside)
        self.left_out.update(found.path for found, _ in aside.values())
        # An untracked file that turns up under another name was moved, so removing it loses nothing.
        arrived = self._arrived()
        for found in (found for found, sha256 in self._removed if sha256 in arrived):
            self.gits_doing.remove(found.path)
            yield self._take(found, *self._edit(found))

    def _consider(self, found: Touched, checkout: Checkout | None) -> Iterator[Edit]:
        """Yields its edit, unless that is git's doing or takes away something that may have moved."""
        edit, has_drifted = self._edit(found)
        if not self._is_a_change(found, edit, has_drifted):
            return
        if checkout and checkout.is_gits_doing(edit):
            if edit.before != edit.after:
                self.gits_doing.add(found.path)
            if edit.before and edit.before.size and not edit.after:
                self._removed.append((found, edit.before.sha256))
            return
        if not has_drifted and checkout and checkout.undoes_work(edit):
            self.undone.add(found.path)
        if loss := Loss.of(found, edit, checkout):
            self._losses.append(loss)
        else:
            yield self._take(found, edit, has_drifted)

    def _follow_moves(self, aside: _Aside) -> Iterator[Edit]:
        """Takes from `aside` the ignored files that a loss has moved to, and holds back an unsafe loss."""
        written = [file for file, (found, _) in aside.items() if found.seen]
        ignored, barred = (written, self._barred) if self._for_review else ([], self._barred + written)
        upper = self._view.layer.upper
        for path in self._moved_with_a_folder(aside, ignored):
            yield from self._consider(*aside.pop(upper / path))
        # An ignored file that comes along may replace one that has moved in its turn.
        while losses := self._losses:
            self._losses, followed = [], set()
            for loss, file in moves(losses, ignored):
                followed.add(loss.found.path)
                if file in aside:
                    yield from self._consider(*aside.pop(file))
            arrived = self._arrived()
            unseen = [it for it in losses if it.found.path not in followed and it.sha256 not in arrived]
            unseen = [loss for loss in unseen if loss.is_removal]
            self.kept.update(loss.found.path for loss, _ in moves(unseen, files_in(barred)))
            if any(file in aside for file in ignored):
                # It may be there in a form that cannot be told, and git has no copy.
                self.kept.update(loss.found.path for loss in unseen if loss.lines)
            # What was moved over a file that is kept does not arrive either.
            replacing = [upper / path for path in self.kept]
            self.kept.update(loss.found.path for loss, _ in moves(unseen, files_in(replacing)))
            for found in (loss.found for loss in losses if loss.found.path not in self.kept):
                yield self._take(found, *self._edit(found))

    def _moved_with_a_folder(self, aside: _Aside, ignored: list[Path]) -> set[str]:
        """The ignored files, such as `.env`, that lay beside the other files of a renamed folder."""
        gone = {PurePath(found.path) for found in self._found if is_folder(found.real) and not found.seen}
        gone &= {PurePath(loss.found.path).parent for loss in self._losses}
        beside = ((found, at) for found, at in aside.values() if PurePath(found.path).parent in gone)
        losses = [loss for found, at in beside if (loss := Loss.of(found, self._edit(found)[0], at))]
        return {it.found.path for it, file in moves(losses, ignored) if file.name == Path(it.found.path).name}

    def _arrived(self) -> set[str]:
        return {file.after.sha256 for file in self._files if file.after and file.after != file.before}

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
