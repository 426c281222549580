"""What `writes` adds to a run in a large repository."""

import os
import shutil
import time

from tareas.text.masking import Mask
from tareas_workers import terminal
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.workspace import run_folders
from tareas_workers.workspace.view.change import read_change
from tareas_workers.workspace.view.view import View
from tests.workspace.scenes import git

FILES, FILE_BYTES, IN_A_FOLDER = 50_000, 20_000, 100
EDITS = "echo more >> 0/0.txt && rm 0/1.txt && echo new > 0/new.txt && git status --short"


def measure(rig, report):
    """A view of a repository of 50,000 files and 1 GB, and the diff of three files."""
    folder, home, files = rig.new_folder(), rig.new_folder(), rig.size(FILES, least=2)
    line = b"x" * 79 + b"\n"
    for number in range(files):
        (folder / str(number // IN_A_FOLDER)).mkdir(exist_ok=True)
        (folder / f"{number // IN_A_FOLDER}/{number}.txt").write_bytes(
            b"%79d\n" % number + line * (FILE_BYTES // 80)
        )
    for command in ("init -q", "-c core.looseCompression=1 add -A", "-c gc.auto=0 commit -qm Begin"):
        git(folder, *command.split())
    # Unmounting an overlay waits for all that is still to be written to its disk.
    os.sync()
    ready, diffs = zip(*(_trial(folder, home) for _ in range(rig.repeat)), strict=True)
    report.target("The view is ready", report.figure("Making the view", ready, "s"), "s", at_most=2)
    report.target("The diff is ready", report.figure("Reading its diff", diffs, "s"), "s", at_most=2)
    report.note(f"The folder has {files:,} files, and is in the system's cache.")
    shutil.rmtree(folder)


def _trial(folder, home):
    began = time.perf_counter()
    view = View.make(run_folders.of(home, "run") / "view", folder, (), to_apply=True)
    ready = time.perf_counter() - began
    result = terminal.run(
        EDITS,
        workdir=folder,
        env=terminal.environment((), os.environ),
        timeout=300,
        lease=terminal.LocalLease(terminal.clock() + 300),
        mask=Mask([]),
        sandbox=Sandbox((), folder_mount=view.mounts),
    )
    assert result.exit_code == 0, result
    began = time.perf_counter()
    view.originals.keep()
    change = read_change(view, Mask([]), "spare", for_review=True)
    diff = time.perf_counter() - began
    assert [file.action for file in change.diff.files] == ["changed", "deleted", "added"], change
    run_folders.remove(home, "run")
    return ready, diff
