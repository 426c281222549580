"""One connection to a server, held on the shared event loop."""

import asyncio
import os
import tempfile
import threading
from collections.abc import Coroutine, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import anyio
from pydantic import ValidationError

from tareas.errors import TareasError
from tareas_workers import event_loop
from tareas_workers.mcp_client import http, results
from tareas_workers.mcp_client.listing import ListedTool, Listing
from tareas_workers.mcp_client.results import ToolResult

if TYPE_CHECKING:
    from mcp import Client, MCPError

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
        self._listing = Listing()
        self._http = http.HttpTransport(server.url, server.headers) if server.url else None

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

    @property
    def instructions(self) -> str:
        return self._connected.result().instructions or ""

    def tools(self) -> list[ListedTool]:
        return self._run(self._list(), "could not list its tools", self._timeout)

    def call(self, tool: str, arguments: Mapping[str, Any], *, timeout: float) -> ToolResult:
        return self._run(self._call(tool, arguments), f"gave no result for {tool}", timeout)

    def _run(self, work: Coroutine[Any, Any, T], failed_to: str, timeout: float) -> T:
        if self._http:
            self._http.status = None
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

    def _client(self) -> "Client":
        from mcp import Client, StdioServerParameters, stdio_client

        server = self._server
        if self._http:
            transport = self._http.transport()
        elif server.command:
            parameters = StdioServerParameters(
                command=server.command, args=list(server.args), env=dict(server.env), cwd=server.workdir
            )
            transport = stdio_client(parameters, errlog=self._stderr)
        else:
            raise ValueError("it has neither a command nor a url")
        # A result that strays from its schema is still the result of a call that took effect.
        return Client(
            transport, cache=None, validate_tool_results=False, middleware=[self._listing.middleware]
        )

    async def _list(self) -> list[ListedTool]:
        tools: dict[str, ListedTool] = {}
        cursor = None
        while True:
            page = await self._connected.result().list_tools(cursor=cursor)
            tools |= {tool.name: self._listing.tools[tool.name] for tool in page.tools}
            if not (cursor := page.next_cursor):
                return list(tools.values())

    async def _call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        from mcp import MCPError
        from mcp.types import CallToolResult

        session = self._connected.result().session
        try:
            # Client.call_tool would send some calls a second time; the session's never does.
            result = await session.call_tool(tool, dict(arguments), allow_input_required=True)
        except ValidationError:
            return results.MALFORMED
        except MCPError as error:
            if self._http and (refusal := self._http.refusal(error)):
                return ToolResult(refusal, failed=True)
            if _is_lost(error) or (self._http and self._http.left_unanswered):
                raise
            return results.from_error(error)
        if not isinstance(result, CallToolResult):
            return ToolResult("The server asked a question, which nobody is here to answer.", failed=True)
        # Images take a while to prepare, and every run shares this loop.
        return await asyncio.to_thread(results.from_result, result)

    def _explain(self, error: BaseException, failed_to: str, timeout: float) -> BaseException:
        if isinstance(error, event_loop.Stopped) or not isinstance(error, Exception):
            return error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        # For a network error the SDK gives only the name of its class.
        reason = http.network_error_in(error) or error
        cause = f"no answer within {timeout:g} s" if isinstance(error, TimeoutError) else str(reason)
        message = f'MCP server "{self._server.name}" {failed_to}: {cause or type(reason).__name__}'
        if self._http:
            message += self._http.circumstances()
        if tail := self._stderr_tail():
            message += f"\nIts error output ended with:\n{tail}"
        return McpError(message)

    def _stderr_tail(self) -> str:
        start = max(0, os.fstat(self._stderr.fileno()).st_size - STDERR_TAIL_BYTES)
        tail = os.pread(self._stderr.fileno(), STDERR_TAIL_BYTES, start).decode(errors="replace")
        # Whole lines only: the caller could not mask half of a secret.
        return (tail.partition("\n")[2] if start else tail).strip()


def _is_lost(error: "MCPError") -> bool:
    from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError
    from mcp.types import CONNECTION_CLOSED

    # Servers use this code for errors of their own too. The words are those of a server that is shutting
    # down in the middle of a call, and of the SDK when a stream breaks.
    closed = error.code == CONNECTION_CLOSED and error.message.startswith(("Connection closed", "SSE stream"))
    return closed or isinstance(error, ConnectionClosedError | RequestTimeoutError)
