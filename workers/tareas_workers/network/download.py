"""One request, to an address that the address rule allows."""

import ssl
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import cache, partial
from os import environ
from typing import Literal

import anyio.to_thread
import httpx2

from tareas_workers.network import addresses, media_types
from tareas_workers.network.targets import Target

MAX_BYTES = 5_000_000
MAX_FILE_BYTES = 20_000_000

Progress = Literal["connected", "sending"]

_PROGRESS: dict[str, Progress] = {
    "connection.connect_tcp.complete": "connected",
    "http11.send_request_headers.started": "sending",
}
_REDIRECTS = (301, 302, 303, 307, 308)
_COMPRESSIONS = ("gzip", "deflate")
# For each address but the last, so that a dead one leaves time for the next.
_CONNECT_SECS = 4
_HEADERS = {
    "User-Agent": "Tareas",
    "Accept": "text/html, application/rss+xml, application/atom+xml, application/json, text/*, */*;q=0.5",
    "Accept-Encoding": ", ".join(_COMPRESSIONS),
    "Connection": "close",
}


@dataclass(frozen=True)
class Message:
    """What is sent to a URL."""

    method: str = "GET"
    # In place of the URL's own path and query.
    path: str | None = None
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""
    # Takes a secret out of the answer.
    masked: Callable[[bytes], bytes] = bytes


@dataclass(frozen=True)
class Download:
    status: int
    content_type: str
    location: str | None = None
    body: bytes = b""
    cut: bool = False
    declared_size: int | None = None


async def download(
    target: Target, message: Message, listed: Sequence[str], note: Callable[[Progress], None]
) -> Download:
    # A look-up cannot be interrupted, so at the deadline it is left to end by itself.
    *others, last = await anyio.to_thread.run_sync(
        addresses.to_dial, target.host, target.port, listed, abandon_on_cancel=True
    )
    is_secure = target.url.startswith("https:")
    trusted = _authorities(environ.get("SSL_CERT_FILE"), environ.get("SSL_CERT_DIR")) if is_secure else False
    # A bare transport knows nothing of cookies, .netrc, proxy variables or redirects.
    async with httpx2.AsyncHTTPTransport(verify=trusted) as transport:
        send = partial(_send, transport, target, message, note)
        for address in others:
            try:
                return await send(address, _CONNECT_SECS)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                if tls_error_in(error):
                    raise
        return await send(last, None)


def tls_error_in(error: BaseException | None) -> ssl.SSLError | None:
    while not isinstance(error, ssl.SSLError):
        if error is None:
            return None
        error = error.__cause__ or error.__context__
    # These two only mean that the handshake was waiting when something else ended it.
    return None if isinstance(error, ssl.SSLWantReadError | ssl.SSLWantWriteError) else error


@cache
def _authorities(*_locations: str | None) -> ssl.SSLContext:
    """Loading them is slow, so it is done once for each value of the variables that httpx2 reads."""
    return httpx2.create_ssl_context()


async def _send(
    transport: httpx2.AsyncHTTPTransport,
    target: Target,
    message: Message,
    note: Callable[[Progress], None],
    address: str,
    connect_secs: float | None,
) -> Download:
    async def trace(event: str, _: object) -> None:
        if event in _PROGRESS:
            note(_PROGRESS[event])

    scheme, _, authority, path = target.url.split("/", 3)
    dialled = f"[{address}]" if ":" in address else address
    own = {name.lower() for name, _ in message.headers}
    usual = [(name, value) for name, value in _HEADERS.items() if name.lower() not in own]
    headers = [("Host", authority), *usual, *message.headers]
    request = httpx2.Request(
        message.method,
        f"{scheme}//{dialled}:{target.port}{message.path or f'/{path}'}",
        headers=[(name.encode(), value.encode()) for name, value in headers],
        content=message.body,
        extensions={
            "sni_hostname": target.host.strip("[]"),
            "timeout": {"connect": connect_secs},
            "trace": trace,
        },
    )
    async with aclosing(await transport.handle_async_request(request)) as response:
        return await _read(response, message.masked)


async def _read(response: httpx2.Response, masked: Callable[[bytes], bytes]) -> Download:
    status, headers = response.status_code, response.headers
    content_type = headers.get("Content-Type", "")
    if status in _REDIRECTS and headers.get("Location"):
        return Download(
            status, content_type, location=masked(headers.get_list("Location")[0].encode()).decode()
        )
    size = int(headers["Content-Length"]) if "Content-Length" in headers else None
    may_be_file = media_types.media_type(content_type) in (*media_types.FILES, *media_types.UNKNOWN)
    most = MAX_FILE_BYTES if may_be_file else MAX_BYTES
    if size is not None and media_types.is_binary(content_type) and (size > most or not may_be_file):
        return Download(status, content_type, declared_size=size)
    _check_compression(headers)
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > most:
            return Download(status, content_type, body=masked(bytes(body))[:most], cut=True)
    return Download(status, content_type, body=masked(bytes(body)))


def _check_compression(headers: httpx2.Headers) -> None:
    names = [name.lower() for name in headers.get_list("Content-Encoding", split_commas=True)]
    used = [name for name in names if name in (*_COMPRESSIONS, "br", "zstd", "compress")]
    # One layer inside another can keep a core busy for hours without giving a byte.
    if len(used) > 1 or (used and used[0] not in _COMPRESSIONS):
        raise httpx2.DecodingError(f"it uses {' and '.join(used[:3])}, which was not asked for")
