"""Gives an attempt its run's view."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tareas.operations.context import Context
from tareas.store.runs.runs import StoredRun
from tareas_workers.errors import TerminalError
from tareas_workers.runs.early_exits import failed
from tareas_workers.workspace import run_folders
from tareas_workers.workspace.view import settling
from tareas_workers.workspace.view.errors import ViewError
from tareas_workers.workspace.view.view import STORE, View


def open_view(
    ctx: Context, run: StoredRun, folder: Path, hidden: Sequence[Path], *, has_written: bool
) -> View:
    """A run that has not written gets a fresh view, so that edits made while it waited are no conflict."""
    run_folder, writes = run_folders.of(ctx.settings.home, run.id), run.options.writes
    settling.settle(ctx)
    # They are numbered so that a stalled worker, when it wakes, cannot replace its successor's view.
    stores = {int(store.name.removeprefix(STORE)): store for store in run_folder.glob(f"{STORE}*")}
    if has_written:
        with suppress(OSError):
            if stores and (view := View(stores[max(stores)], hidden)).folder == folder:
                return view
        raise failed(f"Its view of {folder} is gone from its worker {run.worker}, so nothing was applied.")
    for attempt, store in stores.items():
        if attempt < run.attempt:
            run_folders.remove_tree(store)
    try:
        run_folder.parent.mkdir(mode=0o700, exist_ok=True)
        if not run.options.workdir:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return View.make(run_folder / f"{STORE}{run.attempt}", folder, hidden, to_apply=writes != "none")
    except (ViewError, TerminalError, OSError) as error:
        cause = str(error).rstrip(".")
        raise failed(f'writes = "{writes}" cannot make a view of {folder}: {cause}.') from None
