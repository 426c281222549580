"""The interfaces over HTTP: the API, MCP and the pages."""
