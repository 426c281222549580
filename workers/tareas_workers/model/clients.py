"""The HTTP clients of the providers' libraries, which all follow the same proxies and limits."""

import functools

import httpx
import httpx2

from tareas_workers import proxies
from tareas_workers.model.http_body import keep_body


@functools.cache
def shared(pid: int) -> httpx2.AsyncClient:
    """One for each process: a forked child must not write to its parent's connections."""
    return proxies.http_client(
        # The caller's deadline bounds the request as a whole.
        timeout=httpx2.Timeout(None, connect=15),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
        event_hooks={"response": [keep_body]},
    )


def as_httpx(pid: int) -> httpx.AsyncClient:
    """The shared client, for libraries that take only httpx. None of them is asked to stream."""
    return httpx.AsyncClient(transport=_Through(shared(pid)), timeout=None)


class _Through(httpx.AsyncBaseTransport):
    def __init__(self, client: httpx2.AsyncClient) -> None:
        self._client = client

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # The shared client decodes the reply, so it must be the one that says which encodings it knows.
        headers = [pair for pair in request.headers.multi_items() if pair[0] != "accept-encoding"]
        try:
            response = await self._client.request(
                request.method, str(request.url), headers=headers, content=await request.aread()
            )
        except httpx2.TransportError as error:
            raise httpx.TransportError(str(error)) from error
        for name in ("content-encoding", "content-length"):
            response.headers.pop(name, None)
        return httpx.Response(response.status_code, headers=response.headers.raw, content=response.content)
