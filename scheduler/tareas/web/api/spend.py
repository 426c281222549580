from typing import Annotated

from fastapi import APIRouter, Query

from tareas.operations.runs import spending
from tareas.records import Page, TaskSpend
from tareas.web.api.inputs import Ctx, Cursor, Limit

router = APIRouter(prefix="/api/spend", tags=["spend"])


@router.get("")
def list_spend(
    ctx: Ctx,
    days: Annotated[int, Query(ge=1, le=spending.MOST_DAYS, description="UTC days in the period.")] = 30,
    until: Annotated[str | None, Query(description="Its last day, as 2026-03-31. Default: today.")] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[TaskSpend]:
    """Tasks by spend, highest first. Removed tasks are included."""
    return spending.by_task(ctx, days=days, until=until, limit=limit, cursor=cursor).tasks
