"""Each run has one folder in the home, for all that it keeps between attempts."""

import os
import shutil
import subprocess
from pathlib import Path

from tareas_workers.git_guard.recorded import Recorded


def of(home: Path, run_id: str) -> Path:
    return home.resolve() / "runs" / run_id


def remove(home: Path, run_id: str) -> None:
    if not (folder := of(home, run_id)).exists():
        return
    # Its worker may have been killed during a command.
    Recorded(folder).undo()
    try:
        shutil.rmtree(folder)
    except (OSError, RecursionError):
        # Go's cache is read-only, and a command can nest folders deeper than Python goes.
        for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
            subprocess.run([*command, folder], env={"PATH": os.defpath}, capture_output=True)
