"""A wall clock that a test sets for other processes, through libfaketime."""

import shutil
import tempfile
from pathlib import Path

import pytest

# With the monotonic clock left true, libfaketime 0.9.10 breaks the system call behind Python's sleep.
_SITECUSTOMIZE = """
import select
import time

time.sleep = lambda seconds: select.select([], [], [], seconds) and None
"""


class Clock:
    """Processes started with `env` read it. Their monotonic clocks stay true, as in a real step."""

    def __init__(self):
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if library is None:
            pytest.skip("libfaketime is not installed: apt install faketime")
        # PostgreSQL may run as another user, who must be able to read it.
        self._folder = Path(tempfile.mkdtemp(prefix="tareas-clock-"))
        self._folder.chmod(0o755)
        (self._folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        self.offset = 0
        self.step(0)
        self.env = {
            "LD_PRELOAD": str(library),
            "FAKETIME_TIMESTAMP_FILE": str(self._folder / "offset"),
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_NO_CACHE": "1",
            # Otherwise a thread that waits for the interpreter's lock spins.
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
            "PYTHONPATH": str(self._folder),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self._folder)

    def step(self, seconds):
        self.offset += seconds
        draft = self._folder / "draft"
        draft.write_text(f"{self.offset:+d}\n")
        draft.chmod(0o644)
        draft.replace(self._folder / "offset")
