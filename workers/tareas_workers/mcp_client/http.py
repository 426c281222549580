"""Streamable HTTP, and what the SDK's errors leave out: the status, the body and the proxy."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2

from tareas.operations.logins.login import Login
from tareas_workers.proxies import http_client, proxy_for

# The SDK's megabyte is less than a long result, which comes as text and again as structured content.
LARGEST_EVENT_BYTES = 16 * 1024 * 1024


class HttpTransport:
    def __init__(self, url: str, headers: Mapping[str, str], login: Login | None) -> None:
        self._url, self._headers, self._login = url, headers, login
        self.status: int | None = None
        self._answered = httpx2.Headers()
        self._body = ""
        self._is_json_rpc = False

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[Any]:
        from mcp.client.streamable_http import streamable_http_client

        hooks = {"response": [self._note]}
        auth = self._login.auth(self._url, http_client) if self._login else None
        async with (
            http_client(headers=dict(self._headers), auth=auth, timeout=None, event_hooks=hooks) as client,
            streamable_http_client(
                self._url,
                http_client=client,
                max_sse_event_size=LARGEST_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    @property
    def left_unanswered(self) -> bool:
        """A gateway answers 502 or above when it has lost the server, which may have acted."""
        status = self.status or 0
        return status == httpx2.codes.ACCEPTED or (status >= 502 and not self._is_json_rpc)

    @property
    def wants_login(self) -> bool:
        return self.status == httpx2.codes.UNAUTHORIZED and "authorization" not in httpx2.Headers(
            self._headers
        )

    @property
    def challenged(self) -> bool:
        return self.wants_login and "www-authenticate" in self._answered

    @property
    def is_busy(self) -> bool:
        return self.status in (httpx2.codes.SERVICE_UNAVAILABLE, httpx2.codes.TOO_MANY_REQUESTS)

    @property
    def retry_after(self) -> float | None:
        given = self._answered.get("retry-after", "")
        return float(given) if given.isdecimal() else None

    def refusal(self, error: Exception) -> str | None:
        """What a proxy or the server said against a call, when that is not a JSON-RPC error."""
        if isinstance(cause := network_error_in(error), httpx2.ProxyError):
            return f"The call was not sent{self.circumstances()}: {cause}"
        if (self.status or 0) >= 400 and not (self._is_json_rpc or self.left_unanswered):
            return f"The call failed{self.circumstances()}. {self._body}".strip()
        return None

    def circumstances(self) -> str:
        status = f"HTTP {self.status}" if (self.status or 0) >= 400 else None
        proxy = proxy_for(self._url)
        return (f" ({status})" if status else "") + (f", through {proxy}" if proxy else "")

    async def _note(self, response: httpx2.Response) -> None:
        from mcp.types import JSONRPCError

        if response.request.method != "POST":
            return
        self.status, self._body, self._is_json_rpc = response.status_code, "", False
        self._answered = response.headers
        if response.is_error:
            await response.aread()
            self._body = response.text
            with suppress(ValueError):
                JSONRPCError.model_validate_json(self._body)
                self._is_json_rpc = True


def network_error_in(error: BaseException) -> httpx2.RequestError | None:
    return error.__cause__ if isinstance(error.__cause__, httpx2.RequestError) else None
