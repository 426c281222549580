"""What the worker's small Python programs inherit."""

import os


def interpreter_environment() -> dict[str, str]:
    """Some builds of Python cannot start without these. The worker's keys stay behind."""
    names = ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")
    return {name: os.environ[name] for name in names if name in os.environ}
