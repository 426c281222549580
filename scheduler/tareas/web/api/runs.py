"""/api/runs"""

from fastapi import APIRouter

from tareas.operations import runs
from tareas.records import Page, Run, RunStatus, Transcript
from tareas.web.api.inputs import Ctx, Cursor, Id, Limit, TaskFilter

router = APIRouter(prefix="/api/runs", tags=["runs"])


@router.get("")
def list_runs(
    ctx: Ctx,
    task: TaskFilter = None,
    status: RunStatus | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Run]:
    """Newest first."""
    return runs.listing(ctx, limit=limit, cursor=cursor, task=task, status=status)


@router.get("/{id}")
def get_run(ctx: Ctx, id: Id) -> Transcript:
    """The run with its steps, approvals and deliveries."""
    return runs.transcript(ctx, id)


@router.post("/{id}/cancel")
def cancel_run(ctx: Ctx, id: Id) -> Run:
    return runs.cancel(ctx, id)
