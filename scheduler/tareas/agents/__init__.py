"""The interface for agents: the `scheduler` tool, its schema, and MCP."""
