"""What the folder held when a run began. An overlay is no snapshot, so it cannot tell."""

import hashlib
import os
import shutil
import stat
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tareas.changes.versions import LARGEST_FILE, Version
from tareas_workers.workspace.view.disk import is_folder, lstat, write_whole
from tareas_workers.workspace.view.errors import ViewError
from tareas_workers.workspace.view.layers import Layer, Touched, touched

MOST_FILES = 1_000_000


def stamp(found: os.stat_result | None) -> bytes | None:
    """It changes with every write to a file, whatever is done to the file's dates."""
    if found is None or is_folder(found):
        return None
    return b"%x %x %x" % (found.st_ino, found.st_size, found.st_ctime_ns)


class Originals:
    def __init__(self, layer: Layer, store: Path) -> None:
        self._layer, self._list, self._copies = layer, store / "stamps", store / "originals"

    def note(self) -> None:
        top = os.fsencode(self._layer.lower) + b"/"
        ahead, fields = [top], list[bytes]()
        while ahead:
            # What cannot be listed here, a command cannot list either.
            with suppress(PermissionError, FileNotFoundError), os.scandir(ahead.pop()) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        with suppress(FileNotFoundError):
                            fields += entry.path[len(top) :], stamp(entry.stat(follow_symlinks=False)) or b""
                    elif entry.name != b".git":
                        ahead.append(entry.path)
            if len(fields) > 2 * MOST_FILES:
                raise ViewError(f"it holds over {MOST_FILES:,} files. Give the task a smaller workdir.")
        self._copies.mkdir(exist_ok=True)
        write_whole(self._list, b"\0".join(fields))

    def keep(self) -> None:
        """Copies what the run has touched so far, so that its patch stays its own if the file changes."""
        # A file without a copy is still guarded by its stamp.
        with suppress(OSError):
            if self._list.exists():
                self._keep()

    def _keep(self) -> None:
        for path, real, _ in touched(self._layer, _is_changed_in_place):
            small = real and stat.S_ISREG(real.st_mode) and real.st_size <= LARGEST_FILE
            if small and not (copy := self._copy_of(path)).exists():
                partial = shutil.copy(
                    self._layer.lower / path, self._copies / "partial", follow_symlinks=False
                )
                if self._is_as_it_was(path):
                    Path(partial).replace(copy)
                else:
                    Path(partial).unlink()

    def version(self, found: Touched) -> tuple[Version | None, bool]:
        """The file that the run began with, or failing that today's, and whether it has changed since."""
        now = Version.read(self._layer.lower / found.path) if stamp(found.real) else None
        if (copy := self._copy_of(found.path)).exists():
            return (then := Version.read(copy)), then != now
        return now, not self._is_as_it_was(found.path, is_there=now is not None)

    def has_copy(self, path: str) -> bool:
        return self._copy_of(path).exists()

    def _is_as_it_was(self, path: str, *, is_there: bool = True) -> bool:
        now = stamp(lstat(self._layer.lower / path)) if is_there else None
        return now == self._stamps.get(os.fsencode(path))

    def _copy_of(self, path: str) -> Path:
        return self._copies / hashlib.sha256(os.fsencode(path)).hexdigest()

    @cached_property
    def _stamps(self) -> dict[bytes, bytes]:
        fields = self._list.read_bytes().split(b"\0")
        return dict(zip(fields[::2], fields[1::2], strict=False))


def _is_changed_in_place(folder: Touched) -> bool:
    return is_folder(folder.real) and is_folder(folder.seen) and Path(folder.path).name != ".git"
