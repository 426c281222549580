"""The events of the reply topic."""

import queue
import re
import socket
from contextlib import suppress
from dataclasses import dataclass

from tareas.channels.services.ntfy.encoding import object_in

_BUTTON_DATA = re.compile(r"[A-Za-z0-9:]{1,64}")


@dataclass(frozen=True)
class Pressed:
    id: str
    data: str


@dataclass(frozen=True)
class _Alive:
    pass


class Stream:
    """Passes events from the thread that reads them, and lets another thread end that read."""

    def __init__(self) -> None:
        self.events: queue.SimpleQueue[Pressed | _Alive | Exception] = queue.SimpleQueue()
        self._socket: socket.socket | None = None
        self._closed = False

    def attach(self, connection: socket.socket) -> bool:
        self._socket = connection
        return not self._closed

    def close(self) -> None:
        self._closed = True
        if self._socket:
            # Closing a socket does not wake the thread that is reading it.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)


def event_in(line: str) -> Pressed | _Alive | None:
    event = object_in(line)
    if event.get("event") in ("open", "keepalive"):
        return _Alive()
    data = event.get("message")
    if event.get("event") == "message" and isinstance(data, str) and _BUTTON_DATA.fullmatch(data):
        return Pressed(str(event.get("id")), data)
    return None
