"""/healthz, which is open and so names no host, path or count."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from tareas.operations.health import health
from tareas.web.api.inputs import Ctx

router = APIRouter(tags=["monitoring"])


class Health(BaseModel):
    ok: bool
    error: str | None = None


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz", responses={503: {"model": Health, "description": "Work is not getting done."}})
def check_health(ctx: Ctx, response: Response) -> Health:
    """Says whether work is getting done."""
    error = (
        " ".join(dict.fromkeys(trouble.title for trouble in health.problems(health.troubles(ctx)))) or None
    )
    response.status_code = 503 if error else 200
    return Health(ok=error is None, error=error)
