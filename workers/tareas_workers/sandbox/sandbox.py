"""What one command's sandbox is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tareas_workers.network.proxy import Proxy


@dataclass(frozen=True)
class Sandbox:
    # Files and folders that a command must not read, whatever is readable.
    hidden: tuple[Path, ...]
    # The only way to the network.
    proxy: Proxy | None = None
    readable: tuple[Path, ...] = ()
    # Writable paths that cannot be changed after all, and folders among them that cannot be renamed.
    read_only: tuple[Path, ...] = ()
    pinned: tuple[Path, ...] = ()
    # Resolved files that it can read although they lie in a hidden folder.
    given: tuple[Path, ...] = ()
    variables: Mapping[str, str] | None = None
    # Bubblewrap's options that put something else in the working folder's place.
    folder_mount: tuple[str, ...] = ()
    # Named pipes among what it is shown, which it must not open.
    pipes: tuple[str, ...] = ()
    # Where a linked worktree keeps its history. It is writable unless there is a `folder_mount`.
    repository: Path | None = None
    # The folders that it has as /tmp and as its home. By default they are in memory, and go with it.
    tmp: Path | None = None
    home: Path | None = None
    home_is_writable: bool = True
    # A port of its own loopback that the worker serves. It needs a proxy, whose bridge opens the port.
    listens_on: int | None = None
