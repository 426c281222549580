"""Turns the files that differ into a `Diff`: masked, within its limits, and with the hash of the change."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tareas.changes.notices import notices_on, sizes_of
from tareas.changes.patches import lines_of, patch_of
from tareas.changes.versions import Edit, Version
from tareas.records import ChangedFile, Commit, Diff
from tareas.text import visible
from tareas.text.masking import hide_password

__all__ = ["Edit", "Version", "describe"]

LARGEST_PATCH = 5 * 1024**2
_LONGEST_LINE = 300

Mask = Callable[[str], str]


def describe(
    edits: Iterable[Edit],
    mask: Mask,
    *,
    branch: str | None = None,
    remote: str | None = None,
    commits: Sequence[Commit] = (),
    committed: Iterable[Edit] = (),
    tips: Sequence[str] = (),
) -> Diff:
    """`committed` is what the commits change, and `edits` what changes in the folder itself.

    `tips` are where a push leaves the remote's branches and tags.
    """
    files, exact, room = [], [], LARGEST_PATCH
    for in_commits, source in ((True, committed), (False, edits)):
        for edit in source:
            if edit.before != edit.after:
                sides = [side and (side.mode, side.sha256) for side in (edit.before, edit.after)]
                exact.append(json.dumps([in_commits, edit.path, sides]))
                files.append(_described(edit, mask, room, committed=in_commits))
                room -= len(files[-1].patch.encode())
    whole = json.dumps([sorted(exact), [commit.id for commit in commits], branch, remote, *tips])
    return Diff(
        digest=hashlib.sha256(whole.encode()).hexdigest(),
        files=tuple(sorted(files, key=lambda file: (not file.committed, file.path))),
        commits=tuple(
            each.model_copy(update={"author": _line(each.author, mask), "subject": _line(each.subject, mask)})
            for each in commits
        ),
        branch=branch and _storable(mask(branch)),
        remote=remote and _storable(hide_password(mask(remote))),
    )


def _described(edit: Edit, mask: Mask, room: int, *, committed: bool) -> ChangedFile:
    shown = Edit(mask(edit.path), _masked(edit.before, mask), _masked(edit.after, mask))
    too_large = any(side and side.content is None for side in (edit.before, edit.after))
    patch = "" if too_large else patch_of(shown)
    if too_large := too_large or len(patch.encode()) > room:
        patch = ""
    lines = list(lines_of(patch))
    added = [line.removesuffix("\r") for line in lines if line[0] == "+"]
    notices: list[Any] = [
        *notices_on(shown._replace(path=edit.path)),
        too_large and f"too large to show, {sizes_of(edit)}",
        shown != edit and "holds a secret, which is masked here",
        any(visible(text, lines=True) != text for text in added) and "invisible characters",
        visible(edit.path) != edit.path and "invisible characters in its name",
    ]
    return ChangedFile(
        path=_storable(shown.path),
        action="added" if edit.before is None else "deleted" if edit.after is None else "changed",
        committed=committed,
        added=len(added),
        removed=sum(line[0] == "-" for line in lines),
        notices=tuple(filter(None, notices)),
        patch=patch,
        too_large=too_large,
        masked=shown != edit,
    )


def _masked(version: Version | None, mask: Mask) -> Version | None:
    """Before the comparison, since a secret can span lines. A binary file can hold one too."""
    if version is None or version.content is None:
        return version
    text = version.content.decode(errors="surrogateescape")
    return version._replace(content=mask(text).encode(errors="surrogateescape"))


def _line(text: str, mask: Mask) -> str:
    text = _storable(mask(text))
    return text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"


def _storable(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
