"""An apply counts only once its run's success is stored. This ends each apply as the database says."""

import fcntl
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tareas.errors import UnavailableError
from tareas.operations.context import Context
from tareas.service.logs import ErrorLog
from tareas.store.runs import runs
from tareas_workers.runs.early_exits import Postponed
from tareas_workers.workspace import run_folders
from tareas_workers.workspace.view.apply import STAGING_NOTE, Apply
from tareas_workers.workspace.view.errors import ViewError
from tareas_workers.workspace.view.view import STORE, View

_errors = ErrorLog(logging.getLogger(__name__))

_PATIENCE_SECS = 20


def settle(ctx: Context, patience_secs: float = _PATIENCE_SECS) -> None:
    """Afterwards no folder on this host holds a part of a change from a worker that was killed."""
    if unsettled(ctx.settings.home):
        with turn_to_apply(ctx, patience_secs):
            pass


@contextmanager
def turn_to_apply(ctx: Context, patience_secs: float = _PATIENCE_SECS) -> Iterator[None]:
    """One apply at a time on a host, since the folders of two tasks can overlap."""
    home, deadline = ctx.settings.home, time.monotonic() + patience_secs
    with (home / "apply.lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise Postponed("It waits until another run has applied its changes.", 1) from None
                time.sleep(0.01)
        for store in unsettled(home):
            settle_one(ctx, store)
        yield


def settle_one(ctx: Context, store: Path) -> None:
    """For whoever has the turn to apply."""
    # With the row's lock, a commit that a killed worker had already sent is either seen or lost.
    with ctx.db.write() as tx:
        _, run = runs.lock(tx, store.parent.name)
    apply = Apply(View(store))
    succeeded = run.status == "succeeded" if run else apply.is_whole
    end(apply, keep=succeeded)


def end(apply: Apply, *, keep: bool) -> bool:
    """False if that must be tried again, which every sweep does."""
    try:
        (apply.keep if keep else apply.undo)()
    except (OSError, ViewError) as error:
        _errors.report(
            UnavailableError(f"An apply cannot be {'tidied up' if keep else 'undone'} yet: {error}")
        )
        return False
    return True


def unsettled(home: Path, run_id: str = "*") -> list[Path]:
    """The stores of the applies that have begun, and have been neither kept nor undone."""
    return [note.parent for note in run_folders.root(home).glob(f"{run_id}/{STORE}*/{STAGING_NOTE}")]
