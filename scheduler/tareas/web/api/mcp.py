"""/mcp. Any token opens it, and whoever calls it acts as an agent, within that token's role."""

from contextlib import AbstractAsyncContextManager
from dataclasses import replace

from fastapi import HTTPException, Request
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from tareas.agents.mcp_server import create_server
from tareas.operations.context import Context
from tareas.operations.sessions import TOKEN_HOLDER
from tareas.text import quoted
from tareas.web.access import Access
from tareas.web.api.bearer import holder
from tareas.web.hosts import host_of, own_hosts


class McpEndpoint:
    def __init__(self, ctx: Context, access: Access) -> None:
        self._access, self._hosts = access, own_hosts(ctx.settings)
        server = create_server(ctx)
        # Without sessions, a client carries on across a restart, and among several web processes.
        self._transport = StreamableHTTPSessionManager(server, stateless=True, json_response=True)

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._transport.run()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        actor = await holder(self._access, request, "mcp")
        name = "agent" if actor.agent or actor.name == TOKEN_HOLDER else f"agent of {actor.name}"
        request.state.actor = replace(actor, name=name, agent=True)
        origin = request.headers.get("origin")
        if origin and host_of(origin) not in self._hosts:
            raise HTTPException(403, f"A page of {quoted(origin)} may not call this server.")
        await self._transport.handle_request(scope, receive, send)
