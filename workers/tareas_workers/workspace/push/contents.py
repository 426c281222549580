"""The commits and files that a push carries."""

import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tareas.changes.versions import LARGEST_FILE, SUBMODULE, Edit, Version
from tareas.operations.approvals.changes import MOST_FILES
from tareas.records import Commit
from tareas_workers.workspace.push.arguments import PushError
from tareas_workers.workspace.push.outbox import Outbox, Refs, Update
from tareas_workers.workspace.view.commits import MOST_COMMITS
from tareas_workers.workspace.view.git import fields
from tareas_workers.workspace.view.repository import Blob

# Past this, a file is named and marked as too large to show.
_MOST_BYTES_READ = 100 * 1024**2
_NO_FILE = Blob(0, "")


class _Changed(NamedTuple):
    path: str
    before: Blob
    after: Blob


class Written(NamedTuple):
    commit: Commit
    # In seconds since 1970.
    authored_at: int


class Contents:
    def __init__(self, outbox: Outbox, updates: Sequence[Update], there: Refs) -> None:
        self._outbox, self._there = outbox, there
        self._ids = outbox.commits(updates, there)
        if len(self._ids) > MOST_COMMITS:
            raise PushError(f"It has {len(self._ids):,} commits, and a request can show {MOST_COMMITS:,}.")
        # The commits and trees that the diff rests on.
        self._relied_on = {*self._ids}
        histories = dict.fromkeys(
            each for update in updates if update.tip for each in self._histories(update)
        )
        if len(histories) > MOST_FILES:
            raise PushError(f"It changes {len(histories):,} files, and a request can show {MOST_FILES:,}.")
        if sum(outbox.sizes(self._relied_on).values()) > _MOST_BYTES_READ:
            raise PushError("Its commits are too large for a request to show.")
        list(outbox.read(self._relied_on))
        versions = self._versions({blob for _, blobs in histories for blob in blobs})
        self.edits = [
            Edit(path, before, after)
            for path, blobs in histories
            for before, after in pairwise(_worth_showing([versions.get(blob) for blob in blobs]))
        ]

    def commits(self) -> list[Written]:
        options = ("--no-walk=unsorted", "--stdin", "--format=%at%x00%an <%ae>%x00%s%x00")
        listing = self._outbox.git("rev-list", *options, given=self._ids) if self._ids else b""
        entries = (entry.split("\0") for entry in listing.decode(errors="replace").split("\0\n")[:-1])
        return [
            Written(Commit(id=head.split()[1], author=author, subject=subject), int((*head.split(), "0")[2]))
            for head, author, subject in entries
        ]

    def _histories(self, update: Update) -> Iterator[tuple[str, tuple[Blob, ...]]]:
        """Each file's versions: the remote's, those in the commits on the way, and the last."""
        outbox, there = self._outbox, self._there
        if not (tip := outbox.commit_of(update.tip)):
            raise PushError(f"{update.ref} would not name a commit.")
        lines = fields(outbox.walk(update, there, "--parents", "--reverse", "--topo-order"), "\n")
        parents = {commit: rest for commit, *rest in map(str.split, lines)}
        start: str | None = tip
        while start in parents:
            start = next(iter(parents[start]), None)
        old = outbox.commit_of(there.get(update.ref))
        if old and (update.lease or any(old in each for each in parents.values())):
            start = old
        ends = {
            tip,
            *filter(None, [start]),
            *parents,
            *(each for found in parents.values() for each in found),
        }
        self._relied_on.update(ends, outbox.words("rev-parse", *(f"{commit}^{{tree}}" for commit in ends)))
        start = start or outbox.words("hash-object", "-t", "tree", "--stdin")[0]
        net = {changed.path: changed for changed in self._files(start, tip)}
        sent = {*outbox.walk(update, there, "--objects", "--no-object-names").decode().split()}
        on_the_way: defaultdict[str, list[_Changed]] = defaultdict(list)
        for changed in self._files("--stdin", "--root", "-m", given=[*parents]):
            if changed.after.id in sent:
                on_the_way[changed.path].append(changed)
        for path in dict.fromkeys([*net, *on_the_way]):
            steps = on_the_way[path]
            first, last = net[path][1:] if path in net else (steps[0].before, steps[0].before)
            yield path, (first, *dict.fromkeys(step.after for step in steps), last)

    def _files(self, *which: str, given: Sequence[str] = ()) -> Iterator[_Changed]:
        options = ("-r", "-t", "-z", "--raw", "--no-renames", "--no-commit-id", "--ignore-submodules=none")
        listing = fields(self._outbox.git("diff-tree", *options, *which, given=given))
        for about, path in zip(listing[::2], listing[1::2], strict=True):
            old_mode, new_mode, old, new, _ = about[1:].split()
            sides = [Blob(int(old_mode, 8), old), Blob(int(new_mode, 8), new)]
            if trees := [side.id for side in sides if side.mode == stat.S_IFDIR]:
                self._relied_on.update(trees)
            else:
                yield _Changed(path, *(side if side.mode else _NO_FILE for side in sides))

    def _versions(self, blobs: set[Blob]) -> dict[Blob, Version]:
        files = {blob for blob in blobs if blob.mode not in (0, SUBMODULE)}
        sizes, wanted, room = self._outbox.sizes({blob.id for blob in files}), [], _MOST_BYTES_READ
        for name, size in sorted(sizes.items(), key=lambda item: item[::-1]):
            if size <= LARGEST_FILE and (room := room - size) >= 0:
                wanted.append(name)
        read = dict(self._outbox.read(wanted))
        versions = {blob: Version.of(SUBMODULE, blob.id.encode()) for blob in blobs if blob.mode == SUBMODULE}
        return versions | {
            blob: Version(blob.mode, sizes[blob.id], blob.id, read.get(blob.id)) for blob in files
        }


def _worth_showing(versions: list[Version | None]) -> list[Version | None]:
    """The first, the last, and any between with a line that a later commit took out. That is pushed too."""
    first, *between, last = versions
    seen, kept = _lines(first) | _lines(last), []
    for version in between:
        if not _lines(version) <= seen:
            seen |= _lines(version)
            kept.append(version)
    return [first, *kept, last]


def _lines(version: Version | None) -> set[bytes]:
    if version is None:
        return set()
    return {*version.content.splitlines()} if version.content else {version.sha256.encode()}
