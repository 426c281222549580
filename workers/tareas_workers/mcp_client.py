"""A blocking client for the MCP servers that give a task more tools. The SDK is imported on first use."""

import asyncio
import json
import os
import tempfile
import threading
from collections.abc import AsyncIterator, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import anyio

from tareas.errors import TareasError
from tareas_workers import event_loop
from tareas_workers.model import Tool

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

T = TypeVar("T")

STDERR_TAIL_BYTES = 2000
GOODBYE_SECS = 1

# By process id, because a fork can inherit a lock that is held.
_importing: dict[int, threading.Lock] = {}


@dataclass(frozen=True)
class Server:
    """Started from `command` and spoken to over stdio, or reached at `url` over streamable HTTP."""

    name: str
    command: str | None = None
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    workdir: Path | None = None


@dataclass(frozen=True)
class ToolResult:
    text: str
    failed: bool


class McpError(TareasError):
    """The server gave no answer. If a tool was being called, it may or may not have acted."""


class Connection:
    """`timeout` bounds connecting and listing. Any method raises Stopped soon after `stop` is set."""

    def __init__(self, server: Server, *, timeout: float, stop: threading.Event) -> None:
        self._server = server
        self._timeout = timeout
        self._stop = stop
        self._connected: Future[Client] = Future()
        self._closing = asyncio.Event()
        self._http_status: int | None = None

    def __enter__(self) -> Self:
        if self._stop.is_set():
            raise event_loop.Stopped
        # Here rather than on the shared loop, which would stall every other run for a second.
        with _importing.setdefault(os.getpid(), threading.Lock()):
            import mcp  # noqa: F401

        self._stderr = tempfile.TemporaryFile("a+")
        self._held = asyncio.run_coroutine_threadsafe(self._hold(), event_loop.shared_loop())
        try:
            event_loop.wait(self._connected, timeout=self._timeout, stop=self._stop)
        except BaseException as error:
            failure = self._explain(error, "could not be reached", self._timeout)
            self.__exit__()
            raise failure from None
        return self

    def __exit__(self, *_: object) -> None:
        event_loop.shared_loop().call_soon_threadsafe(self._closing.set)
        with self._stderr:
            self._held.result()

    def tools(self) -> list[Tool]:
        return self._run(self._list(), "could not list its tools", self._timeout)

    def call(self, tool: str, arguments: Mapping[str, Any], *, timeout: float) -> ToolResult:
        return self._run(self._call(tool, arguments), f"gave no result for {tool}", timeout)

    def _run(self, work: Coroutine[Any, Any, T], failed_to: str, timeout: float) -> T:
        self._http_status = None
        try:
            return event_loop.run(work, timeout=timeout, stop=self._stop)
        except Exception as error:
            raise self._explain(error, failed_to, timeout) from None

    async def _hold(self) -> None:
        """Own the client, which must be entered and left by one task, until `_closing` is set."""
        # An anyio scope, because Task.cancel would also cut short the SDK's ending of the server's process.
        scope = anyio.CancelScope()

        async def hurry() -> None:
            await self._closing.wait()
            scope.deadline = anyio.current_time() + (GOODBYE_SECS if self._connected.done() else 0)

        hurrying = asyncio.create_task(hurry())
        try:
            with scope:
                async with self._client() as client:
                    self._connected.set_result(client)
                    await self._closing.wait()
        except Exception as error:
            # Once connected, a failure reaches the caller through the request that it interrupts.
            if not self._connected.done():
                self._connected.set_exception(error)
        finally:
            hurrying.cancel()

    @asynccontextmanager
    async def _client(self) -> AsyncIterator["Client"]:
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        async def note_status(response: httpx2.Response) -> None:
            # The SDK's error leaves the status out, and a 401 is the commonest mistake.
            if response.request.method == "POST":
                self._http_status = response.status_code if response.is_error else None

        server = self._server
        async with AsyncExitStack() as stack:
            if server.command:
                parameters = StdioServerParameters(
                    command=server.command, args=list(server.args), env=dict(server.env), cwd=server.workdir
                )
                transport = stdio_client(parameters, errlog=self._stderr)
            elif server.url:
                http = httpx2.AsyncClient(
                    headers=dict(server.headers), timeout=None, event_hooks={"response": [note_status]}
                )
                transport = streamable_http_client(
                    server.url, http_client=await stack.enter_async_context(http)
                )
            else:
                raise ValueError("it has neither a command nor a url")
            # A result that strays from its schema is still the result of a call that took effect.
            yield await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _list(self) -> list[Tool]:
        tools: list[Tool] = []
        cursor = None
        while True:
            page = await self._connected.result().list_tools(cursor=cursor)
            tools += [Tool(tool.name, tool.description or "", tool.input_schema) for tool in page.tools]
            if not (cursor := page.next_cursor):
                return tools

    async def _call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        from mcp import MCPError
        from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

        try:
            # Client.call_tool would send some calls a second time; the session's never does.
            result = await self._connected.result().session.call_tool(tool, dict(arguments))
        except MCPError as error:
            if error.code in (INVALID_PARAMS, METHOD_NOT_FOUND):
                return ToolResult(error.message, failed=True)
            raise
        return ToolResult(_text_of(result), failed=result.is_error)

    def _explain(self, error: BaseException, failed_to: str, timeout: float) -> BaseException:
        if isinstance(error, event_loop.Stopped) or not isinstance(error, Exception):
            return error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = f"no answer within {timeout:g} s" if isinstance(error, TimeoutError) else str(error)
        message = f'MCP server "{self._server.name}" {failed_to}: {cause or type(error).__name__}'
        if self._http_status:
            message += f" (HTTP {self._http_status})"
        if tail := self._stderr_tail():
            message += f"\nIts error output ended with:\n{tail}"
        return McpError(message)

    def _stderr_tail(self) -> str:
        start = max(0, os.fstat(self._stderr.fileno()).st_size - STDERR_TAIL_BYTES)
        tail = os.pread(self._stderr.fileno(), STDERR_TAIL_BYTES, start).decode(errors="replace")
        # Whole lines only: the caller could not mask half of a secret.
        return (tail.partition("\n")[2] if start else tail).strip()


def _text_of(result: "CallToolResult") -> str:
    pieces = []
    for block in result.content:
        if block.type == "text":
            pieces.append(block.text)
        elif block.type == "resource_link":
            pieces.append(f"[link to {block.uri}]")
        elif block.type == "resource":
            pieces.append(
                getattr(block.resource, "text", f"[binary content of {block.resource.uri} left out]")
            )
        else:
            pieces.append(f"[{block.type} left out]")
    if not pieces and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(pieces)
