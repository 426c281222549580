"""An overlay's layers, and which paths its upper layer holds or hides."""

import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from tareas_workers.workspace.view.disk import is_folder, lstat

_OPAQUE = "user.overlay.opaque"


class Layer(NamedTuple):
    lower: Path
    upper: Path
    work: Path

    @property
    def mount(self) -> tuple[str, ...]:
        """As bubblewrap takes it."""
        return "--overlay-src", str(self.lower), "--overlay", str(self.upper), str(self.work), str(self.lower)

    @property
    def read_only_mount(self) -> tuple[str, ...]:
        lower = str(self.lower)
        return "--overlay-src", lower, "--overlay-src", str(self.upper), "--ro-overlay", lower


class Touched(NamedTuple):
    path: str
    # What is there in the folder itself, and in the view. None for nothing.
    real: os.stat_result | None
    seen: os.stat_result | None


def touched(layer: Layer, enter: Callable[[Touched], bool]) -> Iterator[Touched]:
    """A folder comes before what it holds, which is left out unless `enter` is true. No link is followed."""
    ahead = [("", True, True, False)]
    while ahead:
        folder, is_real, is_seen, hides = ahead.pop()
        names = {*os.listdir(layer.upper / folder)} if is_seen else set()  # noqa: PTH208
        if is_real and hides:
            names.update(os.listdir(layer.lower / folder))  # noqa: PTH208
        for path in (folder + name for name in sorted(names)):
            real = lstat(f"{layer.lower}/{path}") if is_real else None
            seen = lstat(f"{layer.upper}/{path}") if is_seen else None
            # An overlay marks a deletion with a character device.
            found = Touched(path, real, None if seen and stat.S_ISCHR(seen.st_mode) else seen)
            yield found
            if (is_folder(real) or is_folder(seen)) and enter(found):
                # A folder that was removed and made again shows nothing of the old one.
                opaque = hides or not is_folder(seen) or _is_opaque(layer.upper / path)
                ahead.append((f"{path}/", is_folder(real), is_folder(seen), opaque))


def _is_opaque(folder: Path) -> bool:
    return _OPAQUE in os.listxattr(folder) and os.getxattr(folder, _OPAQUE) == b"y"
