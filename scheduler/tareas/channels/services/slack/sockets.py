"""Keeping a Socket Mode connection open."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any, Self
from urllib.parse import urlsplit

from tareas.channels.chat.interface import ChatError
from tareas.channels.services.slack.payloads import Json, text_in
from tareas.channels.services.slack.web_api import OUTAGE, REQUEST_SECONDS, WebApi, silent_logger, tls_context

POLL_SECONDS = 0.05
PING_SECONDS = 10.0
SILENCE_SECONDS = 30.0
# Slack closes a socket about ten seconds after its warning.
RETIRE_SECONDS = 15.0
_DISCONNECTS = {
    "link_disabled": "Socket Mode is off for this Slack app. Turn it on in the app's settings.",
    "too_many_websockets": "This Slack app has too many connections. Stop other programs that use app_token.",
}


def in_background(work: Callable[[], Any]) -> Future[Any]:
    """Not in an executor, whose threads would hold up the process's exit while Slack hangs."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="slack-request", daemon=True).start()
    return future


class _Socket:
    """slack-sdk's own client swallows the Inbox's errors, and drops a message that arrives in fragments."""

    def __init__(self, url: str) -> None:
        from urllib.request import getproxies, proxy_bypass

        from websockets.exceptions import WebSocketException
        from websockets.sync.client import connect

        secure = url.startswith("wss:")
        # Use the same proxy as the Web API's calls. Left to choose, the library would prefer a SOCKS proxy.
        direct = not secure or proxy_bypass(urlsplit(url).hostname or "")
        self._closing = ExitStack()
        try:
            self._connection = self._closing.enter_context(
                connect(
                    url,
                    ssl=tls_context() if secure else None,
                    proxy=None if direct else getproxies().get("https"),
                    open_timeout=REQUEST_SECONDS,
                    ping_interval=PING_SECONDS,
                    ping_timeout=SILENCE_SECONDS,
                    close_timeout=POLL_SECONDS,
                    # Pongs must still be read while the Inbox is slow.
                    max_queue=None,
                    logger=silent_logger(),
                )
            )
        except (OSError, WebSocketException):
            # Its text may hold the address, which is a secret.
            raise ChatError(OUTAGE) from None
        self.greeted = self.retiring = self.ended = False
        self._deadline = time.monotonic() + SILENCE_SECONDS

    def close(self) -> None:
        self._closing.close()

    def retire(self) -> None:
        if not self.retiring:
            self.retiring, self._deadline = True, time.monotonic() + RETIRE_SECONDS

    def acknowledge(self, envelope_id: str) -> None:
        from websockets.exceptions import ConnectionClosed

        # Slack sends an envelope again if it hears nothing.
        with suppress(ConnectionClosed):
            self._connection.send(json.dumps({"envelope_id": envelope_id}))

    def read(self, seconds: float) -> Json | None:
        """The next message, if one arrives in time."""
        from websockets.exceptions import ConnectionClosed

        if (self.retiring or not self.greeted) and time.monotonic() > self._deadline:
            self.ended = True
        try:
            message = json.loads(self._connection.recv(seconds))
        except (TimeoutError, ValueError):
            return None
        except ConnectionClosed:
            self.ended = True
            return None
        return message if isinstance(message, dict) else None


class Sockets:
    """Keeps one open. One that Slack is about to close is still read while the next connects."""

    def __init__(self, api: WebApi) -> None:
        self._api = api
        self._open: list[_Socket] = []
        self._opening: Future[_Socket] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for socket in self._open:
            socket.close()
        if self._opening:
            self._opening.add_done_callback(self._close_unused)

    @staticmethod
    def _close_unused(opening: Future[_Socket]) -> None:
        if not opening.exception():
            opening.result().close()

    def receive(self, connected: Callable[[], None]) -> Iterator[tuple[_Socket, Json]]:
        """The envelopes that arrive within a moment."""
        self._drop_ended()
        self._replace()
        if not self._open:
            time.sleep(POLL_SECONDS / 5)
        for socket in self._open:
            message = socket.read(POLL_SECONDS / len(self._open))
            if message is None:
                continue
            if message.get("type") == "hello":
                socket.greeted = True
            elif message.get("type") == "disconnect":
                if fault := _DISCONNECTS.get(text_in(message, "reason")):
                    raise ChatError(fault)
                socket.retire()
            elif text_in(message, "envelope_id"):
                yield socket, message
            if socket.greeted and not socket.ended:
                connected()

    def _drop_ended(self) -> None:
        for socket in [socket for socket in self._open if socket.ended]:
            self._open.remove(socket)
            socket.close()
            if not socket.greeted:
                raise ChatError(OUTAGE)

    def _replace(self) -> None:
        if self._opening and self._opening.done():
            socket, self._opening = self._opening.result(), None
            self._open.append(socket)
        if not self._opening and all(socket.retiring for socket in self._open):
            self._opening = in_background(lambda: _Socket(self._api.socket_url()))
