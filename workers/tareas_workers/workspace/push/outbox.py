"""A bare repository of the worker's own. It borrows a run's objects, and none of its settings or hooks."""

import hashlib
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from tareas_workers.workspace.push.arguments import PushError
from tareas_workers.workspace.view.git import fields, git, joined

# Git would believe these indexes, which lie among the objects that a run can write.
WITHOUT_INDEXES = (
    *("-c", "core.commitGraph=false", "-c", "core.multiPackIndex=false", "-c", "pack.useBitmaps=false"),
)

# A remote's branches and tags, by their full names.
Refs = Mapping[str, str]


class Update(NamedTuple):
    """Of one branch or tag on the remote."""

    ref: str
    # Empty to delete it.
    tip: str
    # For a forced push or a deletion: where the request took the ref to be, and so where it must still be.
    lease: str | None
    # With --set-upstream, the local branch that is to follow it.
    follower: str | None


class Outbox:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        self.folder, self._env = folder, env
        # What `git ls-remote` printed.
        self.listing = folder / "remote-refs"

    def prepare(self, object_format: str, objects: Iterable[Path], shallow: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "--bare", "--template=", f"--object-format={object_format}")
        lent = [str(folder) for folder in objects if folder.is_dir()]
        (self.folder / "objects/info/alternates").write_bytes(joined(lent, "\n"))
        (self.folder / "shallow").unlink(missing_ok=True)
        if shallow:
            (self.folder / "shallow").write_bytes(shallow)

    def git(self, *arguments: str, given: Iterable[str] = (), may_fail: bool = False) -> bytes:
        options, lines = ("--git-dir=.", *WITHOUT_INDEXES), joined([*given], "\n")
        return git(self.folder, *options, *arguments, given=lines, env=self._env, may_fail=may_fail)

    def words(self, *arguments: str, given: Iterable[str] = (), may_fail: bool = False) -> list[str]:
        return os.fsdecode(self.git(*arguments, given=given, may_fail=may_fail)).split()

    def refs_there(self) -> Refs | None:
        """None until the remote has been asked."""
        if not self.listing.exists():
            return None
        return {
            name: tip for tip, name in (line.split("\t") for line in fields(self.listing.read_bytes(), "\n"))
        }

    def note_pushed(self, updates: Iterable[Update]) -> None:
        """So that the run's next push starts from this one."""
        refs = {**(self.refs_there() or {}), **{update.ref: update.tip for update in updates}}
        self.listing.write_bytes(joined([f"{tip}\t{name}" for name, tip in refs.items() if tip], "\n"))

    def dropped(self, update: Update, there: Refs) -> int:
        """How many commits a forced ref loses, or go with a deleted one."""
        if not update.lease:
            return 0
        others = [tip for name, tip in there.items() if name != update.ref and name.startswith("refs/heads/")]
        ends = [update.lease, *(f"^{tip}" for tip in ([update.tip] if update.tip else others))]
        return len(self.words("rev-list", "--ignore-missing", "--stdin", given=ends))

    def commit_of(self, name: str | None) -> str | None:
        found = name and self.words("rev-parse", "--verify", "-q", f"{name}^{{commit}}", may_fail=True)
        return found[0] if found else None

    def walk(self, update: Update, there: Refs, *options: str) -> bytes:
        """Lists what the ref gains. A new ref gains what the remote has nowhere."""
        old = self.commit_of(there.get(update.ref))
        ends = [update.tip, *(f"^{tip}" for tip in ([old] if old else there.values()))] if update.tip else []
        return self.git("rev-list", "--ignore-missing", "--stdin", *options, given=ends) if ends else b""

    def commits(self, updates: Iterable[Update], there: Refs) -> list[str]:
        """Oldest first."""
        lists = (self.walk(update, there, "--reverse", "--topo-order") for update in updates)
        return [*dict.fromkeys(commit for listed in lists for commit in listed.decode().split())]

    def sizes(self, ids: Iterable[str]) -> dict[str, int]:
        words = self.words("cat-file", "--batch-check=%(objectname) %(objectsize)", given=ids)
        if "missing" in words:
            raise PushError(f"The repository lacks the object {words[words.index('missing') - 1]}.")
        return dict(zip(words[::2], map(int, words[1::2]), strict=True))

    def read(self, ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """Git trusts an object's name, so a damaged one could make the diff differ from the push."""
        stream = io.BytesIO(self.git("cat-file", "--batch", given=ids))
        while header := stream.readline().decode().split():
            name, kind, size = (*header, "0")[:3]
            content = stream.read(int(size) + 1)[:-1]
            hashed = hashlib.new(
                "sha1" if len(name) == 40 else "sha256", f"{kind} {size}\0".encode() + content
            )
            if hashed.hexdigest() != name:
                raise PushError(f"The object {name} in the repository is damaged.")
            yield name, content
