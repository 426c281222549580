"""Identifies the installed code, and notices when it is replaced under a running process."""

import hashlib
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("tareas", "tareas_beat", "tareas_workers")


class Build:
    """Python loads many modules at their first use, so a process whose files were replaced mixes releases."""

    def __init__(self) -> None:
        specs = filter(None, map(find_spec, _PACKAGES))
        self._roots = [Path(spec.origin).parent for spec in specs if spec.origin]
        self._stamps: list[tuple[str, object]] = []
        self.running = self.on_disk = self._read()

    @property
    def is_replaced(self) -> bool:
        """As of the last `look`."""
        return self.on_disk != self.running

    def look(self) -> bool:
        """Returns `is_replaced`. Files are read only after a change to one of them or to a folder."""
        if not self._stamps or any(_stamp(path) != stamp for path, stamp in self._stamps):
            self.on_disk = self._read()
        return self.is_replaced

    def _read(self) -> str:
        digest, stamps = hashlib.sha256(), []
        for root in self._roots:
            for folder, folders, names in os.walk(root):
                folders[:] = sorted(set(folders) - {"__pycache__"})
                stamps.append((folder, _stamp(folder)))
                for path in (f"{folder}/{name}" for name in sorted(names) if name.endswith(".py")):
                    stamps.append((path, _stamp(path)))
                    with suppress(FileNotFoundError):
                        digest.update(os.fsencode(path.removeprefix(str(root))) + Path(path).read_bytes())
        self._stamps = stamps
        return digest.hexdigest()[:8]


def _stamp(path: str) -> object:
    with suppress(OSError):
        found = os.stat(path)  # noqa: PTH116
        return found.st_ino, found.st_size, found.st_mtime_ns
    return None
