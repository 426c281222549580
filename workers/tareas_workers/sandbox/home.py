"""Hides the user's home from a sandbox that has a network, except for the readable paths."""

import os
import pwd
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from tareas_workers.errors import TerminalError
from tareas_workers.sandbox.links import trail

# For an account with no home that could be emptied.
_SPARE_HOME = "/tmp/home"


class HiddenHome:
    """`folder` is the working folder, and `hidden` is never readable. Both are resolved."""

    def __init__(self, readable: Sequence[Path], folder: Path, hidden: Collection[Path]) -> None:
        named = _named_homes()
        for home in named:
            if any(place.resolve().is_relative_to(folder) for place in [home, *home.parents]):
                raise TerminalError(
                    f'the working folder "{folder}" is or contains the home "{home}", which a sandbox with '
                    "hosts must hide. Give the task a workdir of its own"
                )
        homes = [home.resolve() for home in named if os.path.isdir(home)]  # noqa: PTH112
        self._homes = [home for home in homes if home != home.parent and not _within(home, hidden)]
        self._home = next(map(str, self._homes), _SPARE_HOME)
        self._shown: set[Path] = set()
        self._links: dict[Path, Path] = {}
        for path in readable:
            # A command can change what lies in the working folder, so no way through it is trusted.
            if found := _follow(path, avoiding=[folder, *hidden]):
                # With no "..", a link does not depend on folders that stay hidden.
                self._links |= {link: link.resolve() for link in found if link.is_symlink()}
                if _within(found[-1], self._homes):
                    self._shown.add(found[-1])

    def hides(self, path: Path) -> bool:
        """Whether a resolved path is out of sight."""
        nearest = next((p for p in [path, *path.parents] if p in self._shown or p in self._homes), None)
        return nearest is not None and nearest not in self._shown

    def options(self) -> list[str]:
        options = ["--dir", _SPARE_HOME] if self._home == _SPARE_HOME else []
        # Outermost first, since one home can lie in a readable part of the other.
        for path in sorted({*self._homes, *self._shown}):
            if path in self._shown:
                options += ["--ro-bind-try", str(path), str(path)]
            else:
                options += ["--tmpfs", str(path)]
        for link, target in self._links.items():
            if self.hides(link):
                options += ["--symlink", str(target), str(link)]
        return [*options, "--setenv", "HOME", self._home]


def _named_homes() -> list[Path]:
    names = [os.environ.get("HOME", "")]
    with suppress(KeyError):
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    return [Path(name) for name in names if name.startswith("/")]


def _follow(path: Path, avoiding: Sequence[Path]) -> list[Path]:
    """The trail of a path. Nothing if it is missing or enters what is avoided."""
    with suppress(OSError):
        places = trail(path.absolute())
        if all(os.path.lexists(place) and not _within(place, avoiding) for place in places):
            return places
    return []


def _within(path: Path, places: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, places))
