"""The `scheduler` tool over MCP."""

import json
import signal
from contextlib import closing
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from tareas.agents import tool
from tareas.agents.tool_schema import TOOL_SCHEMA
from tareas.config import Settings
from tareas.config.live import LiveSettings
from tareas.errors import UnavailableError
from tareas.operations.config.state import config_state
from tareas.operations.context import Actor, Context, local_actor
from tareas.service.logs import set_up_logging
from tareas.text import quoted
from tareas.version import VERSION

_TOOL = types.Tool(
    name=TOOL_SCHEMA["name"], description=TOOL_SCHEMA["description"], input_schema=TOOL_SCHEMA["parameters"]
)


def create_server(ctx: Context) -> Server[Any]:
    """The low-level server, which checks no arguments: the tool is more tolerant, and explains better."""

    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_TOOL])

    async def call_tool(
        call: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name != _TOOL.name:
            fault = f'Unknown tool {quoted(params.name)}. The only one is "{_TOOL.name}".'
            raise MCPError(types.INVALID_PARAMS, fault)
        # Over HTTP, each request brings its own actor.
        caller = ctx if call.request is None else ctx.acting_as(call.request.state.actor)
        reply = await anyio.to_thread.run_sync(_answer, caller, params.arguments or {})
        text = types.TextContent(type="text", text=json.dumps(reply, ensure_ascii=False))
        return types.CallToolResult(content=[text], structured_content=reply, is_error=not reply["ok"])

    return Server("tareas", version=VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


def _answer(ctx: Context, arguments: dict[str, Any]) -> tool.ToolResult:
    # Migrate at each call, not at start-up: a client shows a failed call, but often hides why a server ended.
    try:
        ctx.migrate()
    except UnavailableError as error:
        return {"ok": False, "error": str(error)}
    return tool.call(ctx, arguments)


def serve_stdio(settings: Settings) -> None:
    """Returns when the client closes standard input."""
    config = LiveSettings(settings, "mcp")
    set_up_logging(config, "mcp")
    # A KeyboardInterrupt would wait for the thread that reads standard input.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    starter = local_actor("mcp")
    actor = starter if starter.agent else Actor("agent", "mcp", agent=True)
    with closing(Context.connect(config, actor)) as ctx:
        anyio.run(_talk, ctx)


async def _talk(ctx: Context) -> None:
    server = create_server(ctx)
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as group:
        group.start_soon(_follow_the_file, ctx)
        await server.run(incoming, outgoing, server.create_initialization_options())
        group.cancel_scope.cancel()


async def _follow_the_file(ctx: Context) -> None:
    """Read the config file every second.

    An idle server could otherwise miss a valid save that a faulty one follows.
    """
    while True:
        await anyio.sleep(1)
        await anyio.to_thread.run_sync(config_state, ctx)
