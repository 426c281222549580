"""Serves one run's tools to its agent over MCP. The run's own thread answers each call."""

import asyncio
import base64
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp import types
from mcp.server import Server
from mcp.shared.message import SessionMessage

from tareas.config.acp_profiles import SERVER
from tareas.version import VERSION
from tareas_workers.engines.acp.lines import Allowance, streams
from tareas_workers.model import Call, Image, Tool

# An agent may connect again, but has no use for many connections.
_MOST_CONNECTIONS = 16


@dataclass(frozen=True)
class OpenCall:
    call: Call
    _result: asyncio.Future[types.CallToolResult] = field(default_factory=asyncio.Future)

    @property
    def is_awaited(self) -> bool:
        return not self._result.done()

    def answer(self, text: str, images: Sequence[Image] = ()) -> None:
        content: list[types.ContentBlock] = [types.TextContent(type="text", text=text)]
        for image in images:
            data = base64.b64encode(image.data).decode()
            content.append(types.ImageContent(type="image", data=data, mime_type=image.media_type))
        if self.is_awaited:
            self._result.set_result(types.CallToolResult(content=content))

    async def result(self) -> types.CallToolResult:
        return await self._result


async def serve(
    listener: socket.socket, tools: Sequence[Tool], allowance: Allowance, on_call: Callable[[OpenCall], None]
) -> None:
    listed = [
        types.Tool(name=tool.name, description=tool.description, input_schema=dict(tool.parameters))
        for tool in tools
    ]

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        on_call(opened := OpenCall(Call(params.name, params.arguments or {})))
        return await opened.result()

    # The low-level server checks no arguments, so that a bad call is journalled like any other.
    server: Server[Any] = Server(SERVER, version=VERSION, on_list_tools=list_tools, on_call_tool=call_tool)
    with listener.dup() as own:
        own.setblocking(False)
        async with anyio.create_task_group() as group:
            for _ in range(_MOST_CONNECTIONS):
                connected, _ = await asyncio.get_running_loop().sock_accept(own)
                connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                with connected:
                    group.start_soon(_talk, server, allowance, *await streams(connected))


async def _talk(
    server: Server[Any], allowance: Allowance, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with received:
            async for line in allowance.lines(reader):
                with suppress(ValueError):
                    message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                    await received.send(SessionMessage(message))

    async def write() -> None:
        with to_send:
            async for sent in to_send:
                writer.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
                with suppress(ConnectionError):
                    await writer.drain()

    with closing(writer):
        async with anyio.create_task_group() as group:
            group.start_soon(read)
            group.start_soon(write)
            await server.run(incoming, outgoing, server.create_initialization_options())
            group.cancel_scope.cancel()
