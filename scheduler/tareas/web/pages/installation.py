"""The pages about everything at once: the overview, and health."""

from starlette.responses import Response

from tareas.operations import tasks
from tareas.operations.approvals import pending_approvals
from tareas.operations.health import status
from tareas.operations.runs import inbox, spending
from tareas.operations.tasks import forecast
from tareas.web.pages import charts
from tareas.web.pages.visit import Visit


def home(visit: Visit) -> Response:
    ctx = visit.ctx
    return visit.page(
        "home.html",
        waiting=pending_approvals.waiting(ctx, limit=5),
        has_tasks=bool(tasks.listing(ctx, limit=1).items),
        timeline=forecast.timeline(ctx, limit=7, cell=charts.CELL, cells=charts.CELLS),
        results=inbox.results(ctx, limit=4).items,
        days=spending.daily(ctx, count=charts.DAYS),
    )


def health(visit: Visit) -> Response:
    flower = visit.ctx.settings.flower_url if visit.ctx.settings.flower.enabled else None
    return visit.page("health.html", health=status.status(visit.ctx), flower=flower)
