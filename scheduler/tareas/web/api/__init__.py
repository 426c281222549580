"""The HTTP API: JSON in and out, with a bearer token."""

from fastapi import APIRouter, Depends, FastAPI
from starlette.routing import Route

from tareas.operations.context import Context
from tareas.version import VERSION
from tareas.web.access import Access
from tareas.web.api import approvals, health, metrics, people, runs, spend, tasks, transfer, webhooks
from tareas.web.api.bearer import person
from tareas.web.api.failures import DOCUMENTED, HANDLERS
from tareas.web.api.inputs import only_known_parameters
from tareas.web.api.mcp import McpEndpoint


def create_api(ctx: Context, access: Access) -> FastAPI:
    api = FastAPI(
        title="Tareas",
        summary="Runs AI-agent prompts on a schedule, with approvals.",
        version=VERSION,
        # These two pages would load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=HANDLERS,
        generate_unique_id_function=lambda route: route.name,
    )
    api.state.ctx, api.state.access = ctx, access
    closed = APIRouter(dependencies=[Depends(person), Depends(only_known_parameters)], responses=DOCUMENTED)
    for module in (tasks, webhooks, runs, approvals, people, spend, transfer, metrics):
        closed.include_router(module.router)
    api.include_router(closed)
    api.include_router(health.router)
    api.include_router(webhooks.for_senders)
    mcp = McpEndpoint(ctx, access)
    api.router.routes += [Route(path, mcp) for path in ("/mcp", "/mcp/")]
    return api
