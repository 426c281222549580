"""Keeps the survey from before a command on disk, so that it outlasts a worker that is killed."""

import fcntl
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from tareas_workers.git_guard.guard import environment_for_git
from tareas_workers.git_guard.planted import Guard, Survey, Undone


class Recorded:
    def __init__(self, run_folder: Path) -> None:
        self._file = run_folder / "git"
        self._guard: Guard | None = None
        # Does the same as `undo`, in a process of its own.
        self.program = (sys.executable, "-Pm", __name__, str(run_folder))

    def survey(self, roots: Sequence[Path]) -> None:
        env = environment_for_git(roots[0])
        # `json`, since pydantic's own refuses a file name that is not UTF-8.
        text = json.dumps([env, self._guard_with(env).survey(roots).model_dump()])
        (draft := self._file.with_suffix(".new")).write_text(text)
        os.replace(draft, self._file)  # noqa: PTH105

    def undo(self) -> Undone:
        try:
            file = self._file.open()
        except FileNotFoundError:
            return Undone([], [])
        with file:
            # A killed worker's watchdog and the next worker can both come here.
            fcntl.flock(file, fcntl.LOCK_EX)
            if not self._file.exists():
                return Undone([], [])
            env, before = json.load(file)
            undone = self._guard_with(env).undo_since(Survey.model_validate(before))
            if not undone.failed:
                self._file.unlink()
        return undone

    def _guard_with(self, env: dict[str, str]) -> Guard:
        self._guard = self._guard or Guard(env)
        return self._guard


if __name__ == "__main__":
    Recorded(Path(sys.argv[1])).undo()
