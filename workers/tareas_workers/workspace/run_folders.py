"""Each run has one folder in the home, for all that it keeps between attempts."""

import shutil
from pathlib import Path


def of(home: Path, run_id: str) -> Path:
    return home.resolve() / "runs" / run_id


def remove(home: Path, run_id: str) -> None:
    shutil.rmtree(of(home, run_id), ignore_errors=True)
