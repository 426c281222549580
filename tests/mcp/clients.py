"""The official MCP client, over each transport."""

from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.support.site import BIN


@asynccontextmanager
async def over_http(web, token, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http,
        Client(streamable_http_client(f"{web.url}/mcp", http_client=http), **options) as client,
    ):
        yield client


def over_stdio(site, **options):
    return Client(StdioServerParameters(command=str(BIN / "tareas"), args=["mcp"], env=site.env), **options)
