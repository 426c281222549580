"""One connection to a server, held on the shared event loop."""

import asyncio
import os
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

import anyio
from pydantic import ValidationError

from tareas.operations.logins.login import Login
from tareas_workers import event_loop
from tareas_workers.mcp_client import errors, http, results
from tareas_workers.mcp_client.listing import ListedTool, Listing
from tareas_workers.mcp_client.results import ToolResult

if TYPE_CHECKING:
    from mcp import Client, MCPError

T = TypeVar("T")

STDERR_TAIL_BYTES = 2000
GOODBYE_SECS = 1
# A call waits for a busy server only briefly, since it holds its worker.
BUSY_PAUSES_SECS = (1, 3, 9)
LONGEST_PAUSE_SECS = 30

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
    login: Login | None = None


class Connection:
    """`timeout` bounds connecting and listing. Any method raises Stopped soon after `stop` is set."""

    def __init__(self, server: Server, *, timeout: float, stop: threading.Event) -> None:
        self._server = server
        self._timeout = timeout
        self._stop = stop
        self._listing = Listing()
        self._http = http.HttpTransport(server.url, server.headers, server.login) if server.url else None

    def __enter__(self) -> Self:
        if self._stop.is_set():
            raise event_loop.Stopped
        # Here rather than on the shared loop, which would stall every other run for a second.
        with _importing.setdefault(os.getpid(), threading.Lock()):
            import mcp.client.oauth  # noqa: F401

        self._stderr = tempfile.TemporaryFile("a+")
        try:
            self._open_session()
        except BaseException:
            self._stderr.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with self._stderr:
            self._end_session()

    def _open_session(self) -> None:
        self._connected: Future[Client] = Future()
        self._closing = asyncio.Event()
        self._held = asyncio.run_coroutine_threadsafe(self._hold(), event_loop.shared_loop())
        try:
            event_loop.wait(self._connected, timeout=self._timeout, stop=self._stop)
        except BaseException as error:
            failure = self._explain(error, "could not be reached", self._timeout)
            self._end_session()
            raise failure from None
        self._session_is_open = True
        self._instructions = self._connected.result().instructions or ""

    def _end_session(self) -> None:
        self._session_is_open = False
        event_loop.shared_loop().call_soon_threadsafe(self._closing.set)
        self._held.result()

    @property
    def instructions(self) -> str:
        return self._instructions

    def tools(self) -> list[ListedTool]:
        return self._run(self._list, "could not list its tools", self._timeout)

    def call(self, tool: str, arguments: Mapping[str, Any], *, timeout: float) -> ToolResult:
        return self._run(lambda: self._call_patiently(tool, arguments), f"gave no result for {tool}", timeout)

    def _run(self, work: Callable[[], Coroutine[Any, Any, T]], failed_to: str, timeout: float) -> T:
        from mcp.shared.exceptions import SessionNotFoundError

        deadline = time.monotonic() + timeout

        def once() -> T:
            if not self._session_is_open:
                self._open_session()
            if self._http:
                self._http.status = None
            return event_loop.run(work(), timeout=deadline - time.monotonic(), stop=self._stop)

        try:
            try:
                return once()
            except SessionNotFoundError:
                # The server has not acted on a request for a session that it does not know.
                self._end_session()
                return once()
        except errors.McpError:
            raise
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
        from mcp import MCPError
        from mcp.types import INVALID_PARAMS

        tools: dict[str, ListedTool] = {}
        cursor: str | None = None
        # Only a missing cursor ends the list. A server that ends it with an empty one goes round in a circle,
        # or refuses that cursor.
        used: set[str | None] = set()
        while cursor not in used:
            used.add(cursor)
            try:
                page = await self._connected.result().list_tools(cursor=cursor)
            except MCPError as error:
                if cursor == "" and error.code == INVALID_PARAMS:
                    break
                raise
            tools |= {tool.name: self._listing.tools[tool.name] for tool in page.tools}
            cursor = page.next_cursor
        return list(tools.values())

    async def _call_patiently(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        from mcp import MCPError

        pauses = [*BUSY_PAUSES_SECS]
        while True:
            try:
                return await self._call(tool, arguments)
            except MCPError as error:
                if not pauses or (pause := self._pause_before_repeating(tool, pauses.pop(0))) is None:
                    return self._result_of(error)
            await asyncio.sleep(pause)

    def _pause_before_repeating(self, tool: str, usual: float) -> float | None:
        """A gateway also answers 503 when it has lost a server that acted, but then names no time."""
        if not (self._http and self._http.is_busy):
            return None
        if (named := self._http.retry_after) is not None:
            return named if named <= LONGEST_PAUSE_SECS else None
        listed = self._listing.tools.get(tool)
        return usual if listed and listed.repeatable else None

    def _result_of(self, error: "MCPError") -> ToolResult:
        """Raises the error again if it is no answer to the call."""
        from mcp.shared.exceptions import SessionNotFoundError

        if isinstance(error, SessionNotFoundError) or (self._http and self._http.challenged):
            raise error
        if self._http and (refusal := self._http.refusal(error)):
            return ToolResult(refusal, failed=True)
        if _is_lost(error) or (self._http and self._http.left_unanswered):
            raise error
        return results.from_error(error)

    async def _call(self, tool: str, arguments: Mapping[str, Any]) -> ToolResult:
        from mcp.client.oauth import OAuthUnavailableError
        from mcp.types import CallToolResult

        session = self._connected.result().session
        if self._http:
            # Or a lost answer would pass for the refusal that came before it.
            self._http.status = None
        try:
            # Client.call_tool would send some calls a second time; the session's never does.
            result = await session.call_tool(tool, dict(arguments), allow_input_required=True)
        except ValidationError:
            return results.MALFORMED
        except OAuthUnavailableError as error:
            return ToolResult(
                f"The call was not made, since the login could not be renewed: {error}", failed=True
            )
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
            return errors.classified(
                error, message + self._http.circumstances(), self._server.name, self._http
            )
        if tail := self._stderr_tail():
            message += f"\nIts error output ended with:\n{tail}"
        return errors.McpError(message)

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
