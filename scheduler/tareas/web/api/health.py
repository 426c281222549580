"""/healthz, which is open and so names no host, path or count."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from tareas.errors import UnavailableError
from tareas.operations import status
from tareas.web.api.inputs import Ctx

router = APIRouter(tags=["monitoring"])


class Health(BaseModel):
    ok: bool
    error: str | None = None


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", responses={503: {"model": Health, "description": "The database or beat is gone."}})
def check_health(ctx: Ctx, response: Response) -> Health:
    try:
        ctx.migrate()
        error = None if status.beat_is_alive(ctx) else "No beat is running."
    except UnavailableError:
        error = "The database cannot be used."
    response.status_code = 503 if error else 200
    return Health(ok=error is None, error=error)
