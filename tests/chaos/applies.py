"""Runs with `writes`, each of which adds a line to many files, and what their folders hold in the end."""

import time
from contextlib import suppress

from tareas.operations import tasks
from tests.chaos.rig import patiently
from tests.faults.scenes import lines

# Enough that an apply lasts for longer than it takes to aim at its worker.
_FILES = 400


class Applies:
    def __init__(self, rig):
        self._rig = rig
        # By the id of its one-shot task.
        self.folders = {}
        # The runs whose worker was dead while their folder held a part of their change.
        self.cut_short = 0

    def submit(self, name, writes):
        folder = self._rig.folder / "applies" / name
        folder.mkdir(parents=True)
        for number in range(_FILES):
            (folder / str(number)).touch()
        prompt = "$ for file in *; do echo $TAREAS_RUN_ID >> $file; done"
        values = {"name": name, "schedule": "in 1s", "prompt": prompt, "model": "script", "trusted": True}
        values |= {"workdir": str(folder), "writes": writes}
        task = patiently(tasks.create, self._rig.ctx, values, key=name).task
        self.folders[task.id] = folder
        return task

    def worker_once_applying(self, task):
        """The process id of its worker, as soon as the first file changes. None if its run ends before."""
        query = f"SELECT worker, finished_at FROM runs WHERE task_id = '{task.id}'"
        deadline, first = time.monotonic() + 120, self.folders[task.id] / "0"
        while time.monotonic() < deadline:
            [(worker, finished_at)] = self._rig.rows(query) or [(None, None)]
            if finished_at:
                return None
            for _ in range(100):
                with suppress(FileNotFoundError):
                    if worker and first.stat().st_size:
                        return int(worker.rpartition(":")[2])
                time.sleep(0.001)
        raise TimeoutError(f"task {task.id} applied nothing")

    def is_in_part(self, task):
        return any(count != 1 for count in self._lines_in(task.id))

    def half_applied(self, runs):
        for run, counts in self._counts(runs):
            whole = 1 if run.status == "succeeded" else 0
            if wrong := sum(count is None or min(count, 1) != whole for count in counts):
                yield f"run {run.id} is {run.status}, which {wrong} of its {_FILES} files contradict"

    def applied_twice(self, runs):
        for run, counts in self._counts(runs):
            if twice := sum(count > 1 for count in counts if count):
                yield f"run {run.id} added its line more than once to {twice} files"

    def _counts(self, runs):
        return ((run, self._lines_in(run.task_id)) for run in runs if run.task_id in self.folders)

    def _lines_in(self, task_id):
        files = (self.folders[task_id] / str(number) for number in range(_FILES))
        return [len(lines(file)) if file.exists() else None for file in files]
