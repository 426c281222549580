"""The files that a sandbox shows. It starts with none, and each path is what the nearest mount makes it."""

import os
import pwd
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from tareas_workers.errors import TerminalError
from tareas_workers.sandbox import named_pipes, system, tools
from tareas_workers.sandbox.links import trail
from tareas_workers.sandbox.sandbox import Sandbox

# "own" is its /tmp or its home. "covered" lies in something that is shown, and reads as empty.
_Kind = Literal["shown", "writable", "own", "covered", "link"]

_DEVICES = ("--dev", "/dev", "--proc", "/proc")
_NEVER_SHOWN = ("/proc", "/dev")
# For an account with no home of its own.
_SPARE_HOME = "/tmp/home"
# SQLite keeps its newest rows beside the database file.
_COMPANION_SUFFIXES = ("", "-wal", "-shm", "-journal")


class Mounts:
    """Paths are held as text, since `Path` would add several milliseconds to each command."""

    def __init__(self, sandbox: Sandbox, workdir: Path) -> None:
        folder = workdir.resolve()
        self._sandbox, self._folder = sandbox, str(folder)
        self._hidden = [f"{path.resolve()}{end}" for path in sandbox.hidden for end in _COMPANION_SUFFIXES]
        named = _named_homes()
        homes = [str(home.resolve()) for home in named if os.path.isdir(home)]  # noqa: PTH112
        homes = [home for home in homes if home not in ("/", "/tmp") and not _within(home, self._hidden)]
        self.home = homes[0] if homes else _SPARE_HOME
        self._kinds: dict[str, _Kind] = {"/tmp": "own", self.home: "own"}
        self._links: dict[str, str] = {}
        self._writable = [self._folder, *map(str, filter(None, [sandbox.repository]))]
        self._avoided = [*self._hidden, *_NEVER_SHOWN, *self._writable]

        programs = (*system.shown(), *tools.on_path(os.environ, Path(self.home), folder))
        self._show(_lasting_ways(programs))
        self._cover([*map(str, system.NOT_PROGRAMS), *map(str, system.private_settings()), *homes[1:]])
        # Again, for the tools in what was just covered.
        self._show(_lasting_ways(programs[len(system.shown()) :]))
        self._show(map(_way_to, sandbox.readable), even_if_covered=True)
        self._cover([*homes[1:], "/run"], unless_shown=True)
        self._cover(self._hidden)
        self._kinds |= dict.fromkeys(map(str, sandbox.given), "shown")
        self._kinds |= dict.fromkeys(self._writable, "writable")
        for path in self._hidden:
            # Or the way to the task's own folder would look like a place to keep files.
            if _within(self._folder, [path]):
                self._kinds[path] = "covered"
        for known in (*named, workdir):
            self._links |= _way_to(known)[1]
        for link in sorted(self._links):
            if link not in self._kinds and self._kind_at(link) not in ("shown", "writable"):
                self._kinds[link] = "link"

    def shows(self, real: Path) -> bool:
        return self._kind_at(str(real)) in ("shown", "writable")

    def hides(self, path: Path) -> bool:
        """Whether the path is on the host, is missing in the sandbox, and could be opened by `readable`."""
        places, _ = _way_to(path)
        if not places or any(_within(place, self._avoided) for place in places):
            return False
        place, mount = places[-1], self._mount_over(places[-1])
        if mount and self._kinds[mount] == "own" and (kept := self._kept(mount)):
            return not os.path.lexists(f"{kept}{place.removeprefix(mount)}")
        above_a_mount = any(_within(other, [place]) for other in self._kinds)
        return not above_a_mount and self._kind_at(place) not in ("shown", "writable")

    def options(self) -> tuple[list[str], list[str]]:
        """Bubblewrap's mounts, and what seals them. It makes the mount points in a lasting /tmp and home."""
        mounts = ["--ro-bind", "/", "/", *_DEVICES] if "/" in self._kinds else [*_DEVICES]
        seals = ["--remount-ro", "/"]
        # Root owns the kernel's settings there. Anyone else needs it writable for Chromium's own sandbox.
        if os.geteuid() == 0:
            seals += ["--remount-ro", "/proc"]
        for path, kind in sorted(item for item in self._kinds.items() if item[0] != "/"):
            above = self._mount_over(os.path.dirname(path))  # noqa: PTH120
            if above and self._kinds[above] == "own" and (kept := self._kept(above)):
                _clear_way(kept, Path(path).relative_to(above), kind == "own" or os.path.isdir(path), kind)  # noqa: PTH112
            if kind == "own":
                mounts += ["--bind", str(kept), path] if (kept := self._kept(path)) else ["--tmpfs", path]
            elif kind == "link":
                mounts += ["--symlink", self._links[path], path]
            elif kind == "covered" and os.path.isdir(path):  # noqa: PTH112
                mounts += ["--tmpfs", path]
                seals += ["--remount-ro", path]
            elif kind == "covered":
                mounts += ["--ro-bind", os.devnull, path]
            elif kind == "writable" and not self._sandbox.folder_mount:
                mounts += ["--bind", path, path]
            else:
                mounts += ["--ro-bind-try", path, path]
        mounts += self._sandbox.folder_mount
        mounts += named_pipes.covers(
            pipe for pipe in self._sandbox.pipes if self._kind_at(pipe) in ("shown", "writable")
        )
        if not self._sandbox.home_is_writable:
            seals += ["--remount-ro", self.home]
        return mounts, seals

    def _show(self, ways: Iterable["_Way"], *, even_if_covered: bool = False) -> None:
        # A command can change what lies in the working folder, so no way through it is trusted.
        avoided = tuple(f"{place}/" for place in self._avoided)
        for places, links in sorted(ways, key=lambda way: way[0][-1:]):
            if places and not any(f"{place}/".startswith(avoided) for place in places):
                self._links |= links
                if self._kind_at(places[-1]) != "shown" and (
                    even_if_covered or places[-1] not in self._kinds
                ):
                    self._kinds[places[-1]] = "shown"

    def _cover(self, paths: Sequence[str], *, unless_shown: bool = False) -> None:
        for path in sorted(paths):
            if unless_shown and path in self._kinds:
                continue
            if self._kind_at(path) == "shown" and os.path.exists(path) and not os.path.islink(path):  # noqa: PTH110, PTH114
                self._kinds[path] = "covered"

    def _kept(self, own: str) -> Path | None:
        return self._sandbox.tmp if own == "/tmp" else self._sandbox.home

    def _mount_over(self, path: str) -> str | None:
        while path not in self._kinds:
            if path == "/":
                return None
            path = path.rpartition("/")[0] or "/"
        return path

    def _kind_at(self, path: str) -> _Kind | None:
        return self._kinds.get(self._mount_over(path) or "")


# The places that lead to a path, which is the last of them, and the links among them with their targets.
_Way = tuple[list[str], dict[str, str]]


def _way_to(path: Path) -> _Way:
    """No places if it is missing."""
    with suppress(OSError, ValueError):
        places = trail(path.absolute())
        path.stat()
        # With no "..", a link does not depend on folders that stay hidden.
        links = {str(place): str(place.resolve()) for place in places if place.is_symlink()}
        return [*links, str(places[-1])], links
    return [], {}


@lru_cache(16)
def _lasting_ways(paths: tuple[Path, ...]) -> list[_Way]:
    return list(map(_way_to, dict.fromkeys(paths)))


def _within(path: str, places: Iterable[str]) -> bool:
    return f"{path}/".startswith(tuple(f"{place.rstrip('/')}/" for place in places))


def _named_homes() -> list[Path]:
    names = [os.environ.get("HOME", "")]
    with suppress(KeyError):
        names.append(pwd.getpwuid(os.getuid()).pw_dir)
    return [Path(name) for name in dict.fromkeys(names) if name.startswith("/")]


def refuse_if_exposing(sandbox: Sandbox, folder: Path) -> None:
    # Covering is not enough there: a command could rename a folder above the path and plant its own.
    for path in [*sandbox.hidden, *map(Path, (*_NEVER_SHOWN, "/run")), *_named_homes()]:
        if any(_within(str(place), [str(folder)]) for place in trail(path.absolute())):
            raise TerminalError(
                f'the working folder "{folder}" is or contains "{path}", which the sandbox must hide. '
                "Give the task a workdir of its own"
            )


def _clear_way(kept: Path, mount_point: Path, is_folder: bool, kind: _Kind) -> None:
    """Bubblewrap would follow a link that an earlier command left there, and make files on the host."""
    place = kept
    for depth, name in enumerate(mount_point.parts, 1):
        place.chmod(0o700)
        place, is_last = place / name, depth == len(mount_point.parts)
        stays_a_folder = not is_last or (is_folder and kind != "link")
        if place.is_symlink() or not place.is_dir():
            place.unlink(missing_ok=True)
        elif not stays_a_folder:
            shutil.rmtree(place)
        if stays_a_folder:
            place.mkdir(exist_ok=True)
