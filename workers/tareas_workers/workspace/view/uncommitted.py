"""Tells a run's own edits from what its git commands did to the files, and to a person's uncommitted work."""

import hashlib
import os
import stat
from collections import Counter
from functools import cached_property

from tareas.changes.versions import Edit, Version
from tareas_workers.workspace.view.git import git
from tareas_workers.workspace.view.repository import LIST_HEAD, Blob, Repository, Tree, tree_in
from tareas_workers.workspace.view.view import View

CARRIED = "holds your uncommitted work"


class Checkout:
    """A repository, as the person has it and as the run left it. Paths start at its folder."""

    def __init__(self, view: View, repository: Repository) -> None:
        self.view, self.repository = view, repository
        self.prefix = f"{repository.folder.relative_to(view.folder)}/".removeprefix("./")
        git_dir, common_dir = repository.git_dir, repository.common_dir
        self.has_new_objects = view.has_written(common_dir / "objects")
        self._used_git = self.has_new_objects or view.has_written(git_dir / "index")
        self._was_reset = view.has_written(git_dir / "ORIG_HEAD") or view.has_written(
            common_dir / "refs/stash"
        )

    @cached_property
    def head(self) -> Tree:
        return self.repository.head()

    @cached_property
    def _head_of_run(self) -> Tree:
        return tree_in(self.view.git(self.repository.folder, *LIST_HEAD, may_fail=True))

    def is_gits_doing(self, edit: Edit) -> bool:
        """The file is as the run's last commit has it, so it was committed, stashed, reset or checked out."""
        path = edit.path.removeprefix(self.prefix)
        return self._used_git and self._matches(path, edit.after, self._head_of_run.get(path))

    def undoes_work(self, edit: Edit) -> bool:
        """The run set the person's uncommitted edits aside, and then edited the same file without them."""
        if not self._was_reset:
            return False
        added, removed = self._work_in(edit.path.removeprefix(self.prefix), edit.before)
        before, after = _lines(edit.before), _lines(edit.after)
        return any(after[line] < before[line] for line in added) or any(
            after[line] > before[line] for line in removed
        )

    def carries_work(self, path: str, committed: Version | None) -> bool:
        """Whether a version in one of the run's commits holds any of the person's uncommitted work."""
        file, blob = self.repository.folder / path, self.head.get(path)
        theirs = Version.read(file) if file.is_symlink() or file.is_file() else None
        if self._matches(path, theirs, blob):
            return False
        if theirs is None or committed is None:
            return theirs is committed
        added, removed = self._work_in(path, theirs)
        before, after = _lines(theirs), _lines(committed)
        if not (added or removed) or None in (theirs.content, committed.content):
            return True
        return any(after[line] > before[line] - count for line, count in added.items()) or any(
            after[line] < before[line] + count for line, count in removed.items()
        )

    def _work_in(self, path: str, theirs: Version | None) -> tuple[Counter[bytes], Counter[bytes]]:
        """The lines that the person has added, and those removed, since their last commit."""
        if self._matches(path, theirs, blob := self.head.get(path)):
            return Counter(), Counter()
        committed = Counter(self.repository.content(path, blob).splitlines() if blob else [])
        return _lines(theirs) - committed, committed - _lines(theirs)

    def _matches(self, path: str, version: Version | None, blob: Blob | None) -> bool:
        if version is None or blob is None:
            return version is None and blob is None
        if version.git_mode != blob.mode:
            return False
        if (content := version.content) is None:
            return Version.of(version.mode, self.repository.content(path, blob)) == version
        algorithm = "sha1" if len(blob.id) == 40 else "sha256"
        if hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest() == blob.id:
            return True
        # Git may convert a file as it stores it, such as its line ends.
        stored = git(self.repository.folder, "hash-object", "--stdin", f"--path={path}", given=content)
        return stat.S_ISREG(version.mode) and os.fsdecode(stored).strip() == blob.id


def _lines(version: Version | None) -> Counter[bytes]:
    if version is None:
        return Counter()
    return Counter([version.sha256.encode()] if version.content is None else version.content.splitlines())
