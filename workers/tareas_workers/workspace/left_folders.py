"""The default folders of tasks that are gone for good. An empty one is removed, and any other is named."""

import os
from contextlib import suppress
from pathlib import Path

from tareas.operations.context import Context
from tareas.operations.definitions.timing import duration
from tareas.store.upkeep import pruning
from tareas.text import counted
from tareas_workers.terminal import clock
from tareas_workers.workspace.run_folders import ID_PATTERN
from tareas_workers.workspace.workspace import default_folder

_LONGEST_REST_SECS = 3600
_MOST_NAMED = 5


class LeftFolders:
    def __init__(self) -> None:
        self._kept: list[Path] = []
        self._sweep_at = 0.0

    @property
    def warning(self) -> str | None:
        if not (kept := self._kept):
            return None
        more = f" and {len(kept) - _MOST_NAMED:,} more" if len(kept) > _MOST_NAMED else ""
        return (
            f"{counted(len(kept), 'removed task')} left files behind, in "
            f"{', '.join(map(str, kept[:_MOST_NAMED]))}{more}. Move or delete them."
        )

    def sweep(self, ctx: Context) -> None:
        # Between sweeps, only those that are named are watched, so that the warning ends when they go.
        if clock() < self._sweep_at and all(map(_holds_files, self._kept[:_MOST_NAMED])):
            return
        folders = {each.name: each for each in default_folder(ctx.settings.home, "").glob(ID_PATTERN)}
        with ctx.db.read() as tx:
            gone = pruning.gone_for_good(tx, folders)
        self._kept = [folders[task_id] for task_id in sorted(gone) if not _remove_if_empty(folders[task_id])]
        history = duration(ctx.settings.scheduler.history).total_seconds()
        self._sweep_at = clock() + min(history, _LONGEST_REST_SECS)


def _holds_files(folder: Path) -> bool:
    """A link counts as a file, also where it stands for the folder itself."""
    return folder.is_symlink() or any(
        files or any(Path(top, name).is_symlink() for name in folders)
        for top, folders, files in os.walk(folder)
    )


def _remove_if_empty(folder: Path) -> bool:
    with suppress(OSError, RecursionError):
        if not _holds_files(folder):
            for top, _, _ in os.walk(folder, topdown=False):
                Path(top).rmdir()
    return not os.path.lexists(folder)
