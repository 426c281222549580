"""Logins to MCP servers: `signing_in` is for admins, and `login` for the workers that share one."""
