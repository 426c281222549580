"""Reading what a run has changed."""

from tareas.errors import NotFoundError
from tareas.operations.context import Context
from tareas.records import Diff
from tareas.store.approvals import approvals
from tareas.store.runs import diffs, runs
from tareas.text import short


def find(ctx: Context, reference: str, digest: str | None = None) -> Diff | None:
    """Without a digest, that of the request that the run waits for, or else its latest."""
    with ctx.db.read() as tx:
        run = runs.find(tx, reference, ctx.scope)
        if digest:
            return diffs.get(tx, run.id, digest) if digest.isalnum() else None
        asked = diffs.of_requests(tx, approvals.pending_of_run(tx, run.id))
        return next(iter(asked.values()), None) or diffs.latest(tx, run.id)


def get(ctx: Context, reference: str, digest: str | None = None) -> Diff:
    if diff := find(ctx, reference, digest):
        return diff
    raise NotFoundError(
        f"Run {short(reference)} has no diff. A run has one when it asks to push, or when it has changed "
        'files with writes = "review" or "on_success".'
    )
