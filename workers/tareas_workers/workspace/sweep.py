"""Removes the folders of runs that ended where no worker saw it: by a cancel, an expiry or a lost worker."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tareas.operations.context import Context
from tareas.service.logs import ErrorLog
from tareas.store.runs import runs
from tareas_workers.runs.early_exits import Postponed
from tareas_workers.workspace import run_folders
from tareas_workers.workspace.view import settling

_errors = ErrorLog(logging.getLogger(__name__))
_sweeping = threading.Lock()


def sweep(ctx: Context) -> None:
    home = ctx.settings.home
    if not (run_ids := run_folders.run_ids(home)):
        return
    with suppress(Postponed):
        settling.settle(ctx, patience_secs=0)
    with ctx.db.read() as tx:
        unfinished = runs.unfinished_among(tx, run_ids)
    for run_id in {*run_ids} - unfinished:
        clear_away(home, run_id)


def clear_away(home: Path, run_id: str) -> None:
    """For a run that has ended. Its folder stays while it holds what an apply needs to be undone."""
    if run_folders.of(home, run_id).exists() and not settling.unsettled(home, run_id):
        run_folders.remove(home, run_id)


def sweep_soon(ctx: Context, *more: Callable[[], object]) -> None:
    """In a thread of its own, since a large folder takes longer to remove than a lease lasts."""

    jobs: list[Callable[[], object]] = [*more, lambda: sweep(ctx)]

    def once() -> None:
        for job in jobs:
            try:
                job()
            except Exception as error:
                _errors.report(error)
        _sweeping.release()

    if _sweeping.acquire(blocking=False):
        threading.Thread(target=once, name="sweep", daemon=True).start()
