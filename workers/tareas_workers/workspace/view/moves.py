"""Looks for what a change takes away in the files that it leaves out, where it may have been moved."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tareas.changes.versions import LARGEST_FILE, Edit, Version
from tareas_workers.workspace.view.layers import Touched
from tareas_workers.workspace.view.uncommitted import Checkout, lines_in

_ARCHIVE = re.compile(r"\.(gz|tgz|bz2|xz|zst|zip|tar|7z)$", re.IGNORECASE)
# Among so many files, some are archives and some hold any given line.
_INSTALLED = re.compile(r"/(node_modules|site-packages)/")
_TELLING_LINES = 20


class Loss(NamedTuple):
    found: Touched
    size: int
    sha256: str
    # The file is removed, or cut to less than half its size.
    is_removal: bool
    # It loses most of its lines, although it may gain others.
    is_most: bool
    # The hashes of the longest lines that it loses and that no commit holds.
    lines: frozenset[int]

    @classmethod
    def of(cls, found: Touched, edit: Edit, checkout: Checkout | None) -> "Loss | None":
        before, after = edit.before, edit.after
        if not (before and before.size):
            return None
        had = lines_in(before)
        gone = had - lines_in(after)
        is_removal = after is None or 2 * after.size < before.size
        is_most = is_removal or 2 * gone.total() > had.total()
        if gone and checkout:
            gone &= checkout.uncommitted_lines(edit)
        lines = frozenset(map(hash, sorted(filter(bytes.strip, gone), key=len)[-_TELLING_LINES:]))
        return (
            cls(found, before.size, before.sha256, is_removal, is_most, lines) if is_most or lines else None
        )


def moves(losses: list[Loss], files: Iterable[Path]) -> Iterator[tuple[Loss, Path]]:
    """Each loss with each file that is a copy of it, holds its lines, or may be an archive of it."""
    sizes, seeks_lines = {loss.size for loss in losses}, any(loss.lines for loss in losses)
    for file in files if losses else ():
        # A command can make a file unreadable.
        with suppress(PermissionError):
            size, is_installed = file.lstat().st_size, bool(_INSTALLED.search(str(file)))
            is_archive = not is_installed and _ARCHIVE.search(file.name)
            is_searched = seeks_lines and not is_installed and size <= LARGEST_FILE
            if not (is_archive or is_searched or size in sizes):
                continue
            version = Version.read(file)
            lines = set(map(hash, lines_in(version) if is_searched else ()))
            for loss in losses:
                is_copy = version.sha256 == loss.sha256
                if loss.lines:
                    is_there = is_copy or loss.lines <= lines or (is_archive and loss.is_most)
                else:
                    # Git still has this one, so an install or a build must not pass for its new place.
                    is_there = is_copy and not is_installed
                if is_there or (is_archive and file.name.startswith(f"{Path(loss.found.path).name}.")):
                    yield loss, file


def files_in(places: Iterable[Path]) -> Iterator[Path]:
    """No link to a folder is followed."""
    for place in places:
        if place.is_symlink() or place.is_file():
            yield place
        else:
            yield from (Path(folder, name) for folder, _, names in os.walk(place) for name in names)
