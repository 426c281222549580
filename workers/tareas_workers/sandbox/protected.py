"""Keeps a sandbox from changing or renaming chosen paths in its working folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tareas_workers.errors import TerminalError


@contextmanager
def protected(
    folders: Sequence[Path], pinned: Sequence[Path], read_only: Sequence[Path]
) -> Iterator[tuple[list[str], list[int]]]:
    """Options and descriptors for bubblewrap. `folders` are the writable ones. A missing path is skipped."""
    folder = folders[0]
    options: list[str] = []
    fds: list[int] = []
    with ExitStack() as stack:
        for option, paths in (("--bind-fd", pinned), ("--ro-bind-fd", read_only)):
            places: dict[Path, int] = {}
            for path in paths:
                # Mounted by descriptor, since another command could put a link here after the check.
                try:
                    fd = os.open(folder / path, os.O_PATH)
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError as error:
                    raise TerminalError(f'the sandbox cannot protect "{path}": {error.strerror}') from None
                stack.callback(os.close, fd)
                place = Path(f"/proc/self/fd/{fd}").readlink()
                if not any(map(place.is_relative_to, folders)):
                    raise TerminalError(
                        f'the sandbox cannot protect "{path}", which leads out of the working folder '
                        f'"{folder}". Put a real file or folder there'
                    )
                places[place] = fd
            for place, fd in sorted(places.items()):
                options += [option, str(fd), str(place)]
                fds.append(fd)
        yield options, fds
