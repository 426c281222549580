"""A person's repository that a working folder is, lies in or holds."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tareas_workers.git_guard.keys import is_inert
from tareas_workers.sandbox.links import destination
from tareas_workers.workspace.view.git import fields, git, joined

_WORD = re.compile(r"""[^\s"'!;|&<>()]+""")


class Blob(NamedTuple):
    mode: int
    id: str


Tree = dict[str, Blob]
LIST_HEAD = ("ls-tree", "-r", "-z", "HEAD")


def tree_in(listing: bytes) -> Tree:
    entries = (entry.split("\t", 1) for entry in fields(listing))
    return {path: Blob(int(about[:6], 8), about.rpartition(" ")[2]) for about, path in entries}


def is_top(folder: Path) -> bool:
    """A `.git` that leads nowhere, as in a worktree whose repository is gone, makes no repository."""
    if not os.path.lexists(folder / ".git"):
        return False
    return bool(git(folder, "rev-parse", "--resolve-git-dir", ".git", may_fail=True))


@dataclass(frozen=True)
class Repository:
    # The part of it that the run sees. Paths start there.
    folder: Path
    top: Path
    git_dir: Path
    # Differs from `git_dir` in a linked worktree.
    common_dir: Path

    @classmethod
    def of(cls, folder: Path) -> "Repository | None":
        """A folder in which git tracks nothing is no part of a repository further up, such as the home."""
        if not is_top(folder):
            below_one = any(os.path.lexists(parent / ".git") for parent in folder.parents)
            if not (below_one and shutil.which("git") and git(folder, "ls-files", "-z", may_fail=True)):
                return None
        wanted = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
        return cls(
            folder, *(Path(line).resolve() for line in fields(git(folder, "rev-parse", *wanted), "\n"))
        )

    def head(self) -> Tree:
        # There is none before the first commit.
        return tree_in(git(self.folder, *LIST_HEAD, may_fail=True))

    def content(self, path: str, blob: Blob) -> bytes:
        """As a checkout would write it."""
        from_top = (self.folder / path).relative_to(self.top)
        return git(self.top, "cat-file", "--filters", f"--path={from_top}", blob.id, may_fail=True)

    def ignored(self, paths: list[str]) -> set[str]:
        # Git refuses to judge a path that goes through a link.
        parents = {(self.folder / path).parent for path in paths}
        plain = {parent for parent in parents if os.path.realpath(parent) == str(parent)}
        asked = joined([f"./{path}" for path in paths if (self.folder / path).parent in plain])
        found = git(self.folder, "check-ignore", "--no-index", "-z", "--stdin", given=asked, may_fail=True)
        return {path.removeprefix("./") for path in fields(found)}

    def run_by_git(self, paths: list[str]) -> set[str]:
        """Those that the person's own settings make git read or run: hooks, includes and filters' scripts."""
        places = set()
        for setting in fields(git(self.top, "config", "--list", "--null")):
            key, _, value = setting.partition("\n")
            if key == "core.hookspath" or not (is_inert(key, value) or key.startswith("alias.")):
                start = self.common_dir if key.startswith("include") else self.top
                words = [value, *(word for word in _WORD.findall(value) if not word.isalnum())]
                places |= {destination(start / os.path.expanduser(word)) for word in words if word}  # noqa: PTH111
        inside = {place for place in places if self.folder in place.parents}
        return {path for path in paths if inside and any(map((self.folder / path).is_relative_to, inside))}
