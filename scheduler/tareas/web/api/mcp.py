"""/mcp. Any token opens it, and whoever calls it acts as an agent, within that token's role."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import anyio
from fastapi import HTTPException, Request
from starlette.types import Receive, Scope, Send

from tareas.operations.context import Context
from tareas.operations.people.sessions import TOKEN_HOLDER
from tareas.text import quoted
from tareas.web.access import Access
from tareas.web.api.bearer import holder
from tareas.web.hosts import host_of, own_hosts

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


class McpEndpoint:
    def __init__(self, ctx: Context, access: Access) -> None:
        self._ctx, self._access, self._hosts = ctx, access, own_hosts(ctx.settings)

    @cached_property
    def _new_transport(self) -> "Callable[[], StreamableHTTPSessionManager]":
        # The library takes a quarter of this process's memory, and most installations never call /mcp.
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        from tareas.agents.mcp_server import create_server

        # Without sessions, a client carries on across a restart, and among several web processes.
        server = create_server(self._ctx)
        return partial(StreamableHTTPSessionManager, server, stateless=True, json_response=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        actor = await holder(self._access, request, "mcp")
        name = "agent" if actor.agent or actor.name == TOKEN_HOLDER else f"agent of {actor.name}"
        request.state.actor = replace(actor, name=name, agent=True)
        origin = request.headers.get("origin")
        if origin and host_of(origin) not in self._hosts:
            raise HTTPException(403, f"A page of {quoted(origin)} may not call this server.")
        transport = await anyio.to_thread.run_sync(lambda: self._new_transport())
        try:
            async with transport.run():
                await transport.handle_request(scope, receive, send)
        except ExceptionGroup as group:
            # The transport's task group hides an error, such as a body that is too large, from its handler.
            if len(group.exceptions) > 1:
                raise
            raise group.exceptions[0] from None
