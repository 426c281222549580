"""Puts a change into the working folder in such a way that it can be undone, also after a crash.

New files are written aside first. Then each old file is renamed aside, and the new one is linked in its
place, which needs no room on the disk and can overwrite nothing. Whoever holds the lock next either keeps
all of that, because the run's success was stored, or undoes it.
"""

import errno
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from tareas.changes.versions import Version
from tareas.text import quoted
from tareas_workers.workspace.view.change import Change
from tareas_workers.workspace.view.disk import is_folder, lstat, sync, through_no_link, write_whole
from tareas_workers.workspace.view.errors import ChangedMeanwhileError, ViewError
from tareas_workers.workspace.view.reader import STAGING, Entry, State
from tareas_workers.workspace.view.view import View

# The file in a view's store that names the staging folder. It is there from an apply's start to its very end.
STAGING_NOTE = "staging"


class Apply:
    """Hold the lock of `settling` for all of its methods."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._where, self._log, self._whole = (
            view.store / name for name in (STAGING_NOTE, "undo", "applied")
        )

    @property
    def is_unsettled(self) -> bool:
        return self._where.exists()

    @property
    def is_whole(self) -> bool:
        return self._whole.exists()

    def put_in(self, change: Change) -> None:
        """Call `keep` or `undo` afterwards, also if it raises."""
        self._check(change)
        write_whole(self._where, bytes(self._place_to_stage()))
        self._staging.mkdir(mode=0o700)
        (self._staging / ".gitignore").write_text("*\n")
        for number, entry in enumerate(change.entries):
            if entry.after and not entry.is_folder:
                self._stage(entry, self._staging / f"new-{number}")
        sync(self._staging)
        change.save(self._log)
        for number, entry in enumerate(change.entries):
            try:
                self._swap(number, entry)
            except (FileExistsError, FileNotFoundError, NotADirectoryError):
                raise ChangedMeanwhileError([entry.path]) from None
            except OSError as error:
                raise ViewError(f"{quoted(entry.path)} cannot be written: {error.strerror}.") from None
        for branch in change.branches:
            branch.create()
        self._sync(change)
        self._whole.touch()

    def undo(self) -> None:
        if self._log.exists():
            # Its disk may not be mounted yet, and the log must last until it is.
            self._view.folder.stat()
            self._whole.unlink(missing_ok=True)
            change = Change.load(self._log)
            for branch in change.branches:
                branch.remove()
            for number, entry in reversed([*enumerate(change.entries)]):
                # The person has removed its folder, or has put something else in its place.
                with suppress(FileExistsError, FileNotFoundError, NotADirectoryError):
                    self._swap_back(number, entry)
            self._sync(change)
        self.keep()

    def keep(self) -> None:
        if self.is_unsettled:
            self._log.unlink(missing_ok=True)
            sync(self._view.store)
            with suppress(FileNotFoundError):
                shutil.rmtree(self._staging)
            self._where.unlink()

    @property
    def _staging(self) -> Path:
        return Path(os.fsdecode(self._where.read_bytes()))

    def _place_to_stage(self) -> Path:
        """Out of the person's sight, unless a file cannot be renamed from there into the folder."""
        store, name = self._view.store, STAGING + self._view.store.parent.name
        try:
            # There is no such file, and Linux compares the two mounts before it looks for one.
            (store / name).rename(self._view.folder / name)
        except OSError as error:
            if error.errno == errno.ENOENT:
                return store / name
        return self._view.folder / name

    def _check(self, change: Change) -> None:
        files = [entry for entry in change.entries if not entry.is_folder]
        changed = [entry.path for entry in files if self._state_at(entry.path) != entry.before]
        changed += [f"the branch {branch.name}" for branch in change.branches if branch.now_at]
        if changed:
            raise ChangedMeanwhileError(changed)

    def _state_at(self, path: str) -> State | None:
        try:
            with through_no_link(self._view.folder / path) as place:
                return _state_of(place)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def _stage(self, entry: Entry, new: Path) -> None:
        assert entry.after
        with through_no_link(self._view.layer.upper / entry.path) as source:
            shutil.copyfile(source, new, follow_symlinks=False)
            owner = source.lstat()
        with suppress(PermissionError):
            os.lchown(new, owner.st_uid, owner.st_gid)
        if entry.mtime is not None:
            os.utime(new, ns=(entry.mtime, entry.mtime), follow_symlinks=False)
        if not new.is_symlink():
            new.chmod(stat.S_IMODE(entry.after.mode))
            sync(new)
        if _state_of(new) != entry.after:
            raise ViewError(f"The view's {quoted(entry.path)} is no longer what the run left there.")

    def _swap(self, number: int, entry: Entry) -> None:
        old, new = self._staging / f"old-{number}", self._staging / f"new-{number}"
        with through_no_link(self._view.folder / entry.path) as place:
            if not entry.is_folder:
                if entry.before:
                    place.rename(old)
                if entry.after:
                    os.link(new, place, follow_symlinks=False)
                # It may have been saved since the check.
                if entry.before and _state_of(old) != entry.before:
                    raise ChangedMeanwhileError([entry.path])
            elif not entry.after:
                _remove_if_empty(place)
            elif not is_folder(lstat(place)):
                place.mkdir(stat.S_IMODE(entry.after.mode) | stat.S_IRWXU)

    def _swap_back(self, number: int, entry: Entry) -> None:
        old, new = self._staging / f"old-{number}", self._staging / f"new-{number}"
        with through_no_link(self._view.folder / entry.path) as place:
            if not entry.is_folder:
                there = lstat(place)
                # What the person has made of the new file since then is theirs.
                if there and entry.after and os.path.samestat(there, new.lstat()):  # noqa: SIM102
                    if _state_of(place) == entry.after:
                        place.unlink()
                if lstat(old) and not lstat(place):
                    old.rename(place)
            elif entry.before:
                place.mkdir(stat.S_IMODE(entry.before.mode))
            else:
                _remove_if_empty(place)

    def _sync(self, change: Change) -> None:
        for folder in {self._staging, *((self._view.folder / entry.path).parent for entry in change.entries)}:
            if folder.is_dir():
                sync(folder)


def _state_of(path: Path) -> State | None:
    found = lstat(path)
    return State.of(Version.read(path)) if found and not is_folder(found) else None


def _remove_if_empty(folder: Path) -> None:
    """One that holds files which the change does not name stays."""
    with suppress(OSError):
        folder.rmdir()
