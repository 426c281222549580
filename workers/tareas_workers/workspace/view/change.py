"""Reads a view into the exact change that would be applied, and keeps that until it is."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path

from tareas.changes.describing import describe
from tareas.records import Diff
from tareas_workers.workspace.view.commits import Branch, Commits
from tareas_workers.workspace.view.disk import write_whole
from tareas_workers.workspace.view.errors import ChangedMeanwhileError, named
from tareas_workers.workspace.view.reader import Entry, Reader, State
from tareas_workers.workspace.view.uncommitted import CARRIED
from tareas_workers.workspace.view.view import View


@dataclass(frozen=True)
class Change:
    # In the order in which they are applied.
    entries: list[Entry]
    branches: list[Branch]
    diff: Diff
    # What the person should know besides, as sentences.
    remarks: list[str]
    # Why it cannot be applied.
    problem: str | None

    @property
    def is_empty(self) -> bool:
        return not (self.entries or self.branches or self.problem)

    def save(self, file: Path) -> None:
        diff = self.diff.model_dump(mode="json", exclude={"patch"})
        write_whole(file, json.dumps(asdict(self) | {"diff": diff}).encode())

    @classmethod
    def load(cls, file: Path) -> "Change":
        saved = json.loads(file.read_bytes())
        entries = [
            Entry(path, old and State(*old), new and State(*new), mtime)
            for path, old, new, mtime in saved["entries"]
        ]
        branches = [Branch(*branch) for branch in saved["branches"]]
        return cls(entries, branches, Diff.model_validate(saved["diff"]), saved["remarks"], saved["problem"])


def read_change(view: View, mask: Callable[[str], str], spare_branch: str, *, for_review: bool) -> Change:
    """`spare_branch` names the run's commits where the name that it gave them is taken."""
    reader = Reader(view, for_review)
    # A repository and its linked worktrees share their branches.
    distinct = {checkout.repository.common_dir: checkout for checkout in reversed(reader.checkouts)}
    taken = [Commits(checkout, spare_branch) for checkout in distinct.values()]
    branches = [branch for each in taken for branch in each.branches]
    diff = describe(
        reader.edits(),
        mask,
        branch=", ".join(branch.name for branch in branches) or None,
        commits=[commit for each in taken for commit in each.commits],
        committed=chain.from_iterable(each.edits() for each in taken),
    )
    carried = {path for each in taken for path in each.carried}
    files = tuple(
        file.model_copy(update={"notices": (CARRIED, *file.notices)})
        if file.committed and file.path in carried
        else file
        for file in diff.files
    )
    # After a push these are mostly the files that were pushed, which the person has seen.
    put_back = set() if view.pushed else reader.gits_doing - {file.path for file in files}
    remarks = [
        reader.folder_modes
        and f"Not applied: the new permissions of the folder {named(reader.folder_modes)}.",
        carried and f"The commits hold your uncommitted work in {named(carried)}.",
        reader.left_out
        and f"Not applied, as caches, git's own, ignored or special files: {named(reader.left_out)}.",
        put_back and f"Left as you have them, since git may have reset or removed them: {named(put_back)}.",
        reader.kept and f"Kept, since they may have moved into what is not applied: {named(reader.kept)}.",
    ]
    problems = [
        reader.drifted and str(ChangedMeanwhileError(reader.drifted)),
        reader.undone and f"It would undo your work in {named(reader.undone)}.",
    ]
    return Change(
        reader.entries(),
        branches,
        diff.model_copy(update={"files": files}),
        [mask(remark) for remark in remarks if remark],
        mask(" ".join(problem for problem in problems if problem)) or None,
    )
