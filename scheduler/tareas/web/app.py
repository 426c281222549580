"""Puts the doors together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.routing import Route

from tareas.operations.context import Context
from tareas.web.access import Access
from tareas.web.api import create_api
from tareas.web.api.failures import BODY_LIMIT
from tareas.web.api.mcp import McpEndpoint
from tareas.web.middleware import Guard, Migration
from tareas.web.pages import add_pages

_API_PATHS = ("/api", "/api/{rest:path}", "/mcp", "/mcp/", "/healthz", "/metrics", "/openapi.json")


def create_app(ctx: Context) -> FastAPI:
    access = Access(ctx.settings)
    mcp = McpEndpoint(ctx, access)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with mcp.running():
            yield

    app = FastAPI(openapi_url=None, lifespan=lifespan)
    # An application of its own, so that programs get its errors as JSON and people get the pages'.
    api = create_api(ctx, access, mcp)
    app.router.routes += [Route(path, api) for path in _API_PATHS]
    add_pages(app, ctx, access)
    # The last one added sees a request first.
    app.add_middleware(Migration, ctx)
    app.add_middleware(RequestBodyLimitMiddleware, BODY_LIMIT)
    app.add_middleware(Guard, ctx.settings)
    return app
