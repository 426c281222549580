"""A run's private view of its working folder: an overlay, whose upper layer lasts as long as the run."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path

from tareas_workers.git_guard.guard import environment_for_git, repository_of_worktree
from tareas_workers.sandbox.bubblewrap import Bubblewrap
from tareas_workers.sandbox.sandbox import Sandbox
from tareas_workers.workspace.view.disk import lstat, write_whole
from tareas_workers.workspace.view.errors import ViewError
from tareas_workers.workspace.view.git import Done, Start, git, run_to_end
from tareas_workers.workspace.view.git_trace import GitTrace
from tareas_workers.workspace.view.layers import Layer
from tareas_workers.workspace.view.originals import Originals
from tareas_workers.workspace.view.repository import Repository

# Starts the name of a view's store in its run's folder. The number of the attempt that made it follows.
STORE = "view-"
_ABOUT = "view.json"
_TOO_OLD = (
    "bubblewrap is older than 0.11, as Ubuntu 24.04's is, and has no overlays. "
    "Put a newer one on the worker's PATH, such as conda-forge's."
)
_NEEDS = (
    "It needs Linux 5.11 or later, TAREAS_HOME on a local disk such as ext4, XFS or Btrfs, "
    "and a folder in which nothing else is mounted."
)


class View:
    """`store` holds all that it keeps. `hidden` is what no sandbox may show."""

    def __init__(self, store: Path, hidden: Sequence[Path] = ()) -> None:
        about = json.loads((store / _ABOUT).read_bytes())
        self.store, self.folder, self._hidden = store, Path(about["folder"]), tuple(hidden)
        self.repository = Repository(*map(Path, about["repository"])) if about["repository"] else None
        self.layer = Layer(self.folder, store / "upper", store / "work")
        self.layers = [self.layer]
        if history := about["history"]:
            self.layers.insert(0, Layer(Path(history), store / "git-upper", store / "git-work"))
        self.originals = Originals(self.layer, store)
        self.git_trace = GitTrace(store / "git-trace")

    @classmethod
    def make(cls, store: Path, folder: Path, hidden: Sequence[Path], *, to_apply: bool) -> "View":
        """`folder` holds no link."""
        repository = Repository.of(folder) if to_apply else None
        store.mkdir(mode=0o700, parents=True)
        about = {
            "folder": folder,
            "repository": repository and astuple(repository),
            "history": repository_of_worktree(folder),
        }
        write_whole(store / _ABOUT, json.dumps(about, default=str).encode())
        view = cls(store, hidden)
        view.git_trace.file.touch()
        for layer in view.layers:
            layer.work.mkdir()
            layer.upper.mkdir()
            shutil.copymode(layer.lower, layer.upper)
        if error := view._run(view.mounts, "true").error:
            raise ViewError(_TOO_OLD if "Unknown option" in error else f"{error}. {_NEEDS}")
        if to_apply:
            view.originals.note()
        return view

    @property
    def mounts(self) -> tuple[str, ...]:
        return tuple(word for layer in self.layers for word in layer.mount)

    @property
    def read_only_mounts(self) -> tuple[str, ...]:
        return tuple(word for layer in self.layers for word in layer.read_only_mount)

    def has_written(self, path: Path) -> bool:
        """Whether the run has changed this path, or anything in it."""
        return (upper := self.upper_of(path)) is not None and lstat(upper) is not None

    def git(self, folder: Path, *arguments: str, given: bytes = b"", may_fail: bool = False) -> bytes:
        """Git on the view, where the run may have written any setting.

        Use only commands that start no program, such as for-each-ref, rev-list, ls-tree and pack-objects.
        Even so, it runs in a sandbox with no network, and can write nothing.
        """
        # The worker's PATH may lead into the folder, where the run can put a git of its own.
        env = {"PATH": environment_for_git(self.folder)["PATH"]}
        with self._sandbox(self.read_only_mounts) as start:
            return git(folder, *arguments, given=given, env=env, may_fail=may_fail, start=start)

    def locate(self, path: Path) -> tuple[Path, Path] | None:
        """The layer's folder that holds a file of the view, and the file there. None if the view lacks it."""
        found = self._run(self.read_only_mounts, "realpath", "-ez", "--", str(path))
        if found.error is not None:
            return None
        target = Path(os.fsdecode(found.output[:-1]))
        upper = self.upper_of(target) if target.is_relative_to(self.folder) else None
        return (self.layer.upper, upper) if upper and lstat(upper) else (self.folder, target)

    @property
    def pushed(self) -> list[str]:
        return [file.name for file in self.store.glob("pushed/*")]

    def note_pushed(self, commit: str) -> None:
        """That commit and those before it are no longer part of the run's change."""
        (self.store / "pushed").mkdir(exist_ok=True)
        (self.store / "pushed" / commit).touch()

    def upper_of(self, path: Path) -> Path | None:
        layer = next((layer for layer in reversed(self.layers) if path.is_relative_to(layer.lower)), None)
        return layer and layer.upper / path.relative_to(layer.lower)

    def _run(self, mounts: tuple[str, ...], *command: str) -> Done:
        with self._sandbox(mounts) as start:
            return run_to_end(start, command, {"PATH": os.defpath})

    @contextmanager
    def _sandbox(self, mounts: tuple[str, ...]) -> Iterator[Start]:
        bubblewrap = Bubblewrap(Sandbox(self._hidden, folder_mount=mounts), self.folder)
        try:
            yield bubblewrap.start
        finally:
            bubblewrap.await_end()
