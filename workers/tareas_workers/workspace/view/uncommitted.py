"""Tells a run's own edits from what its git commands did to the files, and to a person's uncommitted work."""

import hashlib
import os
import re
import stat
from collections import Counter
from functools import cached_property

from tareas.changes.versions import Edit, Version
from tareas_workers.workspace.view.git import fields, git
from tareas_workers.workspace.view.repository import LIST_HEAD, Blob, Repository, Tree, tree_in
from tareas_workers.workspace.view.view import View

CARRIED = "holds your uncommitted work"
_DATE = re.compile(rb"mtime: \S+")


class Checkout:
    """A repository, as the person has it and as the run left it. Paths start at its folder."""

    def __init__(self, view: View, repository: Repository) -> None:
        self.view, self.repository = view, repository
        self.prefix = f"{repository.folder.relative_to(view.folder)}/".removeprefix("./")
        git_dir, common_dir = repository.git_dir, repository.common_dir
        self.has_new_objects = view.has_written(common_dir / "objects")
        self._was_reset = view.has_written(git_dir / "ORIG_HEAD") or view.has_written(
            common_dir / "refs/stash"
        )
        self._has_switched = self._was_reset or view.has_written(git_dir / "HEAD")
        self._wrote_index = view.has_written(git_dir / "index")

    @cached_property
    def _cleaned(self) -> bool:
        return self.view.git_trace.has_cleaned(self.repository.folder)

    @property
    def _used_git(self) -> bool:
        return self.has_new_objects or self._wrote_index or self._cleaned

    @cached_property
    def _tracked(self) -> set[str]:
        return {*fields(git(self.repository.folder, "ls-files", "-z"))}

    @cached_property
    def head(self) -> Tree:
        return self.repository.head()

    @cached_property
    def _head_of_run(self) -> Tree:
        return tree_in(self.view.git(self.repository.folder, *LIST_HEAD, may_fail=True))

    @cached_property
    def _committed_apart(self) -> set[str]:
        """The files that the person has changed in commits which the run's checkout lacks."""
        if not self._has_switched:
            return set()
        folder = self.repository.folder
        theirs = git(folder, "rev-parse", "HEAD", may_fail=True).decode().strip()
        listing = ("diff-tree", "-r", "-z", "--name-only", "--merge-base", "HEAD", theirs)
        return {*fields(self.view.git(folder, *listing, may_fail=True))}

    def new_tags(self) -> list[str]:
        """As paths, for telling the person that they stay behind."""
        tags = self.repository.common_dir / "refs/tags"
        if self.view.pushed or not self.view.has_written(tags):
            return []
        asked = (self.repository.folder, "for-each-ref", "--format=%(refname)", "refs/tags")
        new = {*fields(self.view.git(*asked, may_fail=True), "\n")} - {*fields(git(*asked), "\n")}
        return [f"{self.prefix}.git/{name}" for name in new]

    def is_gits_doing(self, edit: Edit) -> bool:
        """The file is as the run's last commit has it, so it was committed, stashed, reset or checked out."""
        path = edit.path.removeprefix(self.prefix)
        if not (self._used_git and self._matches(path, edit.after, self._head_of_run.get(path))):
            return False
        # `git status` writes the index too, and only these let git remove a file that it does not track.
        reaches_untracked = self.has_new_objects or self._has_switched or self._cleaned
        return bool(edit.after) or reaches_untracked or path in self._tracked

    def uncommitted_lines(self, edit: Edit) -> Counter[bytes]:
        return self._work_in(edit.path.removeprefix(self.prefix), edit.before)[0]

    def undoes_work(self, edit: Edit) -> bool:
        """Git set the person's work on a file aside, and the run then edited the file without it."""
        path = edit.path.removeprefix(self.prefix)
        if not self._used_git:
            return False
        if path in self._committed_apart:
            return True
        added, removed = self._work_in(path, edit.before)
        before, after = lines_in(edit.before), lines_in(edit.after)
        is_lost = any(after[line] < before[line] for line in added) or any(
            after[line] > before[line] for line in removed
        )
        return is_lost and self._may_have_been_set_aside(path)

    def _may_have_been_set_aside(self, path: str) -> bool:
        if self._was_reset or (self._cleaned and path not in self.head):
            return True
        # `git restore` notes the file's new date in the index. `git status` never does for an edited file.
        asked = (self.repository.folder, "ls-files", "--debug", "--", f":(literal){path}")
        return _DATE.findall(git(*asked)) != _DATE.findall(self.view.git(*asked, may_fail=True))

    def carries_work(self, path: str, committed: Version | None) -> bool:
        """Whether a version in one of the run's commits holds any of the person's uncommitted work."""
        file, blob = self.repository.folder / path, self.head.get(path)
        theirs = Version.read(file) if file.is_symlink() or file.is_file() else None
        if self._matches(path, theirs, blob):
            return False
        if theirs is None or committed is None:
            return theirs is committed
        added, removed = self._work_in(path, theirs)
        before, after = lines_in(theirs), lines_in(committed)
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
        return lines_in(theirs) - committed, committed - lines_in(theirs)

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


def lines_in(version: Version | None) -> Counter[bytes]:
    if version is None:
        return Counter()
    return Counter([version.sha256.encode()] if version.content is None else version.content.splitlines())
