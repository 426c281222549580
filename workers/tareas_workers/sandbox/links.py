"""Where a path leads, when a sandboxed command may have made any link on the way."""

import errno
import os
from pathlib import Path

_MOST_LINKS = 40


def trail(path: Path) -> list[Path]:
    """Each place that the system visits to open the absolute `path`. The last is where it leads."""
    places, links = [Path("/")], 0
    here, parts = places[0], list(path.parts)
    while parts:
        part = parts.pop(0)
        step = here.parent if part == ".." else here / part
        places.append(step)
        if not os.path.islink(step):  # noqa: PTH114 (Path.is_symlink raises in a closed folder)
            here = step
            continue
        if (links := links + 1) > _MOST_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
        parts[:0] = step.readlink().parts
    return [*places, here]


def destination(path: Path) -> Path:
    """Raises OSError for a path such as /proc/self/cwd/x, which means something else to each process."""
    places = trail(path)
    if any(place.parts[1:2] == ("proc",) for place in places):
        raise OSError(errno.EINVAL, "it leads through /proc", str(path))
    return places[-1]


def passes_through(path: Path, folder: Path) -> bool:
    """Whether someone who can write `folder` could choose what `path` names."""
    try:
        return (
            not path.is_absolute()
            or destination(path) == folder
            or any(folder in place.parents for place in trail(path))
        )
    except OSError:
        return True
