"""The body of a provider's HTTP response, for what the SDKs drop: errors inside a 200, costs, and the
usage of a reply that broke off."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

import httpx2

Json = dict[str, Any]

LARGEST_BODY = 64 * 10**6

_STATUS_OF_CODE = {
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}


class SilenceError(Exception):
    def __init__(self, secs: float) -> None:
        super().__init__()
        self.secs = secs


class HttpBody:
    def __init__(self, silence_secs: float = 0) -> None:
        self._silence_secs, self._size = silence_secs, 0
        self._timer: asyncio.Timeout | None = None
        self.headers = httpx2.Headers()
        self.request_size = 0
        self.document: Json = {}
        self.streamed: list[bytes] = []

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._silence_secs) as self._timer:
                yield
        except TimeoutError:
            if self._timer and self._timer.expired():
                raise SilenceError(self._silence_secs) from None
            raise

    def hear(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self.is_too_large:
            raise httpx2.ReadError("The reply is too large.")
        if self._timer and not self._timer.expired():
            self._timer.reschedule(asyncio.get_running_loop().time() + self._silence_secs)

    @property
    def is_too_large(self) -> bool:
        return self._size > LARGEST_BODY

    @property
    def error(self) -> object:
        """OpenRouter puts an error during generation in the choice, and vLLM one with no wrapper."""
        match self.document:
            case {"error": error} if error:
                return error
            case {"choices": [{"error": error}, *_]}:
                return error
            case {"object": "error"}:
                return self.document
            case {"choices": [{"native_finish_reason": "MALFORMED_FUNCTION_CALL" as reason}, *_]}:
                return reason
        return None

    @property
    def usage(self) -> Json:
        """The usage reported so far. A stream gives it in its first event, and updates it in later ones."""
        usage: Json = {}
        for event in [self.document, *self._events()]:
            match event:
                case {"usage": dict(found)} | {"message": {"usage": dict(found)}}:
                    usage |= {key: value for key, value in found.items() if value is not None}
        return usage

    def _events(self) -> list[Json]:
        lines: list[str] = []
        if self.streamed:
            with suppress(httpx2.DecodingError):
                whole = httpx2.Response(200, headers=self.headers, content=b"".join(self.streamed))
                lines = whole.text.splitlines()
        return [_object(line.removeprefix("data:")) for line in lines if '"usage"' in line]


receiving: ContextVar[HttpBody] = ContextVar("receiving")


async def keep_body(response: httpx2.Response) -> None:
    """A response hook. It gives an error inside a 200 its own status, so that it is handled as any other."""
    body = receiving.get(HttpBody())
    # A client may send a refused request again, changed, and then only the newest response counts.
    body.headers, body.document, body.streamed = response.headers, {}, []
    body.request_size = int(response.request.headers.get("content-length", 0))
    is_stream = "event-stream" in response.headers.get("content-type", "")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Heard(response.stream, body, is_stream)
    if is_stream:
        return
    body.document = _object(await response.aread())
    if response.is_success and (status := _status_of(body.error)):
        response.status_code = status


def _status_of(error: object) -> int | None:
    for code in (
        [str(error.get(key)) for key in ("code", "status", "type")] if isinstance(error, dict) else ()
    ):
        if len(code) == 3 and code.isdecimal() and code[0] in "45":
            return int(code)
        if code in _STATUS_OF_CODE:
            return _STATUS_OF_CODE[code]
    return None


def _object(text: str | bytes) -> Json:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


class _Heard(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, body: HttpBody, keep: bool) -> None:
        self._stream, self._body, self._keep = stream, body, keep

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._body.hear(chunk)
            if self._keep:
                self._body.streamed.append(chunk)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
