"""The doors over HTTP: the API, MCP and the pages."""
