"""A real MCP server, to be run as a script: over stdio, or with --port over streamable HTTP at /mcp."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import anyio
from mcp import MCPError
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, ListToolsResult, TextContent

PAGE = 2


class PagingServer(MCPServer):
    async def _handle_list_tools(self, ctx: Any, params: Any) -> ListToolsResult:
        tools = await self.list_tools()
        start = int(params.cursor) if params and params.cursor else 0
        end = start + PAGE
        return ListToolsResult(tools=tools[start:end], next_cursor=str(end) if end < len(tools) else None)


def build(trace: Path | None) -> MCPServer:
    server = PagingServer("tareas-tests", instructions="Paths are absolute.", log_level="WARNING")

    @server.tool()
    def echo(text: str) -> str:
        """Say the text back."""
        return text

    @server.tool()
    def append(path: str, line: str) -> str:
        """Add a line to a file."""
        with Path(path).open("a") as file:
            print(line, file=file)
        return "appended"

    @server.tool()
    def getenv(name: str) -> str:
        """Read an environment variable."""
        return os.environ.get(name, "(unset)")

    @server.tool()
    def fail() -> str:
        """Always fail."""
        raise ToolError("failed on purpose")

    @server.tool()
    def reject(code: int) -> str:
        """Answer with a JSON-RPC error."""
        raise MCPError(code, "over quota", {"retry": "tomorrow"})

    @server.tool()
    def count() -> CallToolResult:
        """Answer in words, with the figures only as structured content."""
        return CallToolResult(content=[TextContent(text="Counted.")], structured_content={"años": 3})

    @server.tool()
    async def hang() -> str:
        """Never answer."""
        print("hanging", file=sys.stderr, flush=True)
        if trace:
            append(str(trace), "hang")
        await anyio.sleep_forever()
        return ""

    if trace:
        append(str(trace), str(os.getpid()))
    return server


def serve_http(server: MCPServer, port: int, token: str | None) -> None:
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        bearer = (b"authorization", f"Bearer {token}".encode())
        refused = token and scope["type"] == "http" and bearer not in scope["headers"]
        await (Response(status_code=401) if refused else app)(scope, receive, send)

    uvicorn.run(guarded, host="127.0.0.1", port=port, log_level="warning")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int)
    parser.add_argument("--token", help="the bearer token that HTTP requests must carry")
    parser.add_argument("--trace", type=Path, help="a file for the process id, then a line per call to hang")
    options = parser.parse_args()
    server = build(options.trace)
    if options.port:
        serve_http(server, options.port, options.token)
    else:
        server.run()


if __name__ == "__main__":
    main()
