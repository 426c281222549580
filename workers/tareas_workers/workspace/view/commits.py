"""Takes what a run committed out of its view, as branches that the person's repository does not have yet."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tareas.changes.versions import SUBMODULE, Edit, Version
from tareas.records import Commit
from tareas.text import counted
from tareas_workers.workspace.view.errors import ViewError
from tareas_workers.workspace.view.git import fields, git, joined, refs_in
from tareas_workers.workspace.view.uncommitted import Checkout

MOST_COMMITS = 1000
MOST_BRANCHES = 20
_HEADS = "refs/heads/"
_LIST_REFS = ("for-each-ref", "--format=%(refname) %(objectname)")
_RAW_DIFF = ("diff-tree", "-r", "-z", "--raw", "--no-renames", "--no-commit-id")


class Branch(NamedTuple):
    # The top of its repository.
    folder: str
    name: str
    tip: str
    # The file that holds its objects.
    pack: str

    @property
    def now_at(self) -> str:
        found = git(Path(self.folder), "rev-parse", "--verify", "-q", _HEADS + self.name, may_fail=True)
        return found.decode().strip()

    def create(self) -> None:
        git(Path(self.folder), "index-pack", "--stdin", given=Path(self.pack).read_bytes())
        git(Path(self.folder), "rev-list", "--objects", "--quiet", self.tip, "--not", "--all")
        git(Path(self.folder), "-c", "core.fsync=reference", "branch", "--no-track", self.name, self.tip)

    def remove(self) -> None:
        # Git refuses if somebody has checked it out.
        if self.now_at == self.tip:
            git(Path(self.folder), "branch", "-D", self.name, may_fail=True)


class Commits:
    """Only a pack of objects leaves the view. All that is shown is read from that, by the person's git."""

    def __init__(self, checkout: Checkout, spare_name: str) -> None:
        self._checkout, self._repository, self._view = checkout, checkout.repository, checkout.view
        self.branches: list[Branch] = []
        self.commits: list[Commit] = []
        # By their paths from the repository's top: the files that hold uncommitted work of the person's.
        self._carried: dict[str, Version | None] = {}
        self._ranges: list[list[str]] = []
        if checkout.has_new_objects:
            self._take(spare_name)

    @property
    def carried(self) -> list[str]:
        return [self._checkout.prefix + path for path in self._carried]

    def edits(self) -> Iterator[Edit]:
        """From where each branch starts to its tip."""
        unnamed = dict(self._carried)
        for ends in self._ranges:
            for path, before, after in self._files(*ends):
                unnamed.pop(path, None)
                yield Edit(self._checkout.prefix + path, self._version(*before), self._version(*after))
        # One commit added these and a later one took them out, so the history still holds them.
        yield from (Edit(self._checkout.prefix + path, None, version) for path, version in unnamed.items())

    def _take(self, spare_name: str) -> None:
        folder, view = self._repository.folder, self._view
        refs = refs_in(git(folder, *_LIST_REFS))
        known = {tip for name, tip in refs.items() if name != "refs/stash"}
        # What the person has amended away during the run is no work of the run's.
        known.update(git(folder, "rev-list", "--walk-reflogs", "HEAD", may_fail=True).decode().split())
        if not (tips := self._tips(known)):
            return
        self._known = joined([f"^{tip}" for tip in known], "\n")
        objects = view.store / "packs" / hashlib.sha256(repr((folder, tips)).encode()).hexdigest()
        (objects / "info").mkdir(parents=True, exist_ok=True)
        (objects / "info" / "alternates").write_bytes(bytes(self._repository.common_dir / "objects"))
        self._env = {"GIT_OBJECT_DIRECTORY": str(objects)}
        wanted = joined([*tips], "\n") + self._known
        pack = view.git(folder, "pack-objects", "--revs", "--stdout", "-q", given=wanted)
        packed = self._git("index-pack", "--strict", "--stdin", given=pack).split()[-1].decode()
        independent = self._git("merge-base", "--independent", *tips).decode().split()
        taken = [*refs, git(folder, "symbolic-ref", "-q", "HEAD", may_fail=True).decode().strip()]
        for tip in (tip for tip in tips if tip in independent and self._add_commits(tip)):
            names = [tips[tip], spare_name, *(f"{spare_name}-{n}" for n in range(2, MOST_BRANCHES + 2))]
            name = next(name for name in [*names, spare_name.replace("/", "-")] if self._is_free(name, taken))
            taken.append(_HEADS + name)
            self.branches.append(
                Branch(str(self._repository.top), name, tip, f"{objects}/pack/pack-{packed}.pack")
            )

    def _tips(self, known: set[str]) -> dict[str, str]:
        """The run's own commits that nothing follows, each with its branch's name."""
        folder, view = self._repository.folder, self._view
        refs = refs_in(view.git(folder, *_LIST_REFS))
        head = view.git(folder, "rev-parse", "--verify", "-q", "HEAD", may_fail=True).decode().strip()
        tips = {head: "HEAD"} | {
            tip: name[len(_HEADS) :] for name, tip in refs.items() if name.startswith(_HEADS)
        }
        if not (tips := {tip: name for tip, name in tips.items() if tip and tip not in known}):
            return {}
        # What it has only fetched, or has already pushed, is on a remote.
        elsewhere = [*view.pushed, *(tip for name, tip in refs.items() if name.startswith("refs/remotes/"))]
        asked = joined([*tips, *(f"^{tip}" for tip in [*known, *elsewhere])], "\n")
        new = view.git(folder, "rev-list", "--ignore-missing", "--stdin", given=asked).decode().split()
        if len(tips := {tip: name for tip, name in tips.items() if tip in new}) > MOST_BRANCHES:
            raise ViewError(f"The run made {len(tips):,} branches; the limit is {MOST_BRANCHES}.")
        return tips

    def _add_commits(self, tip: str) -> bool:
        listing = ("rev-list", "--stdin", "--reverse", "--topo-order", "--format=%P%x00%an <%ae>%x00%s%x00")
        found = self._git(*listing, tip, given=self._known).decode(errors="replace").split("\0\n")[:-1]
        if len(found) > MOST_COMMITS:
            raise ViewError(f"The run made {counted(len(found), 'commit')}; the limit is {MOST_COMMITS:,}.")
        first_parents: dict[str, list[str]] = {}
        for ids, author, subject in (entry.split("\0") for entry in found):
            _, commit, *parents = ids.split()
            first_parents[commit] = parents[:1]
            if all(commit != other.id for other in self.commits):
                self.commits.append(Commit(id=commit, author=author, subject=subject))
                self._note_carried(commit)
        start = [tip]
        while start and start[0] in first_parents:
            start = first_parents[start[0]]
        if found:
            nothing = [self._git("hash-object", "-t", "tree", "--stdin").decode().strip()]
            self._ranges.append([*(start or nothing), tip])
        return bool(found)

    def _note_carried(self, commit: str) -> None:
        for path, _, after in self._files("--root", "-m", commit):
            if path not in self._carried and after[0] != SUBMODULE:
                version = self._version(*after)
                if self._checkout.carries_work(path, version):
                    self._carried[path] = version

    def _files(self, *which: str) -> Iterator[tuple[str, tuple[int, str], tuple[int, str]]]:
        listing = fields(self._git(*_RAW_DIFF, *which))
        for about, path in zip(listing[::2], listing[1::2], strict=True):
            old_mode, new_mode, old, new, _ = about[1:].split()
            yield path, (int(old_mode, 8), old), (int(new_mode, 8), new)

    def _version(self, mode: int, blob: str) -> Version | None:
        if not mode:
            return None
        return Version.of(mode, blob.encode() if mode == SUBMODULE else self._git("cat-file", "blob", blob))

    def _is_free(self, name: str, refs: list[str]) -> bool:
        """A branch must not hide a tag or a remote's branch, or be a folder that another lies in."""
        full = _HEADS + name
        if any(
            ref.endswith(f"/{name}") or ref.startswith(f"{full}/") or full.startswith(f"{ref}/")
            for ref in refs
        ):
            return False
        valid = git(self._repository.folder, "check-ref-format", "--branch", name, may_fail=True)
        return bool(valid) and not name.startswith("refs/")

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return git(self._repository.top, *arguments, given=given, env=self._env)
