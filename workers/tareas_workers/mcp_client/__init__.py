"""A blocking client for the MCP servers that give a task more tools. The SDK is imported on first use."""

from tareas_workers.mcp_client.connection import Connection, Server
from tareas_workers.mcp_client.errors import BusyError, LoginError, McpError
from tareas_workers.mcp_client.listing import ListedTool
from tareas_workers.mcp_client.results import ToolResult

__all__ = ["BusyError", "Connection", "ListedTool", "LoginError", "McpError", "Server", "ToolResult"]
