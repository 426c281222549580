"""Keeps the survey from before a command on disk, so that it outlasts a worker that is killed."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from tareas_workers.git_guard.guard import environment_for_git
from tareas_workers.git_guard.planted import Guard, Survey, Undone


class Recorded:
    def __init__(self, run_folder: Path) -> None:
        self._file = run_folder / "git"
        self._guard: Guard | None = None

    def survey(self, roots: Sequence[Path]) -> None:
        # `json`, since pydantic's own refuses a file name that is not UTF-8.
        text = json.dumps(self._guard_of(roots).survey(roots).model_dump())
        (draft := self._file.with_suffix(".new")).write_text(text)
        os.replace(draft, self._file)  # noqa: PTH105

    def undo(self) -> Undone:
        if not self._file.exists():
            return Undone([], [])
        before = Survey.model_validate(json.loads(self._file.read_text()))
        undone = self._guard_of(list(map(Path, before.roots))).undo_since(before)
        self._file.unlink(missing_ok=True)
        return undone

    def _guard_of(self, roots: Sequence[Path]) -> Guard:
        self._guard = self._guard or Guard(environment_for_git(roots[0]))
        return self._guard
