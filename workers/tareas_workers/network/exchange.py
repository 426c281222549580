"""One request to the proxy: where it wants to go, and carrying it there.

A connection carries one request or one tunnel and then closes, so it can never switch to another host.
"""

import re
import socket
import time
from typing import NamedTuple

import h11

from tareas.task import hosts
from tareas_workers.network.connections import Connections, hang_up

_CHUNK = 65536
_LARGEST_HEAD = 65536
_HEAD_SECS = 30
_SILENCE_SECS = 600
_LINGER_SECS = 1

_AUTHORITY = r"(?P<authority>(?P<host>\[[0-9a-f:.]+\]|[^\[\]:/?#@]+)(?::(?P<port>[0-9]{1,5}))?)"
_TUNNEL = re.compile(_AUTHORITY, re.IGNORECASE)
_URL = re.compile(rf"http://(?:[^/?#@]*@)?{_AUTHORITY}(?P<path>[/?].*)?", re.IGNORECASE)
# These concern one connection, and not the next.
_NOT_PASSED_ON = frozenset(
    {b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"te", b"upgrade"}
    | {b"expect", b"host"}
)
_CLOSE = (b"Connection", b"close")


class DeclinedError(Exception):
    """The proxy answers in the server's place."""

    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


class Target(NamedTuple):
    host: str
    port: int
    authority: str
    path: str


class Exchange:
    def __init__(self, client: socket.socket, connections: Connections) -> None:
        self._connections = connections
        self._client = _Peer(client, h11.Connection(h11.SERVER, _LARGEST_HEAD))

    def read_target(self) -> Target:
        self._client.socket.settimeout(_HEAD_SECS)
        try:
            request = self._client.receive()
        except h11.RemoteProtocolError as error:
            raise DeclinedError(error.error_status_hint, "The request is too large or is not HTTP.") from None
        if not isinstance(request, h11.Request):
            raise ConnectionAbortedError
        self._request = request
        return _target_of(request)

    def carry(self, server: socket.socket, target: Target) -> None:
        if self._request.method == b"CONNECT":
            self._tunnel(server)
        else:
            self._forward(_Peer(server, h11.Connection(h11.CLIENT, _LARGEST_HEAD)), target)

    def decline(self, error: DeclinedError, *, break_off: bool) -> None:
        client = self._client.socket
        # Also in the status line, which is all that some programs show of a refused tunnel.
        why = str(error).encode("ascii", "replace")
        client.settimeout(_LINGER_SECS)
        client.sendall(
            b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n"
            b"Connection: close\r\n\r\n%s\n" % (error.status, why, len(why) + 1 + break_off, why)
        )
        self._linger()

    def _tunnel(self, server: socket.socket) -> None:
        self._client.socket.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        server.sendall(self._client.http.trailing_data[0])
        self.join(server)

    def join(self, server: socket.socket) -> None:
        """Copy both ways until both sides are done."""
        client = self._client.socket
        client.settimeout(None)
        server.settimeout(None)
        upload = self._connections.start(lambda: _copy(client, server))
        _copy(server, client)
        upload.join()

    def _forward(self, server: "_Peer", target: Target) -> None:
        client = self._client
        client.socket.settimeout(_SILENCE_SECS)
        server.socket.settimeout(_SILENCE_SECS)
        # The host that was checked, whatever the header said.
        headers = [(b"Host", target.authority.encode()), *_passed_on(self._request), _CLOSE]
        if client.http.they_are_waiting_for_100_continue:
            client.send(h11.InformationalResponse(status_code=100, headers=[]))
        self._upload(server, h11.Request(method=self._request.method, target=target.path, headers=headers))
        try:
            while not isinstance(event := server.receive(), h11.Response):
                pass
        except (OSError, h11.RemoteProtocolError):
            raise DeclinedError(502, f"{target.host} gave no answer in HTTP.") from None
        headers = [*_passed_on(event), _CLOSE]
        client.send(h11.Response(status_code=event.status_code, reason=event.reason, headers=headers))
        while isinstance(event := server.receive(), h11.Data):
            client.send(event)
        client.send(h11.EndOfMessage())
        self._linger()

    def _upload(self, server: "_Peer", event: h11.Event) -> None:
        while True:
            try:
                server.send(event)
            except ConnectionError:
                # A server may answer and hang up before it has read the whole body.
                return
            if isinstance(event, h11.EndOfMessage):
                return
            event = self._client.receive()

    def _linger(self) -> None:
        # Closing with unread data resets the connection, and the client could lose the answer.
        client, deadline = self._client.socket, time.monotonic() + _LINGER_SECS
        client.settimeout(_LINGER_SECS)
        client.shutdown(socket.SHUT_WR)
        while client.recv(_CHUNK) and time.monotonic() < deadline:
            pass


class _Peer(NamedTuple):
    socket: socket.socket
    http: h11.Connection

    def receive(self) -> h11.Event:
        while not isinstance(event := self.http.next_event(), h11.Event):
            self.http.receive_data(self.socket.recv(_CHUNK))
        return event

    def send(self, event: h11.Event) -> None:
        self.socket.sendall(self.http.send(event) or b"")


def _target_of(request: h11.Request) -> Target:
    tunnel = request.method == b"CONNECT"
    found = (_TUNNEL if tunnel else _URL).fullmatch(request.target.decode())
    port = int(found["port"] or (0 if tunnel else 80)) if found else 0
    if found is None or not 0 < port < 65536:
        raise DeclinedError(400, "This is a proxy: send CONNECT HOST:PORT, or a whole http:// URL.")
    if {b"content-length", b"transfer-encoding"} <= {name for name, _ in request.headers}:
        raise DeclinedError(400, "The request has both Content-Length and Transfer-Encoding.")
    try:
        host = hosts.canonical(found["host"])
    except ValueError as error:
        raise DeclinedError(400, str(error)) from None
    path = found.groupdict().get("path") or ""
    return Target(host, port, found["authority"], path if path.startswith("/") else f"/{path}")


def _passed_on(message: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    return [
        (name, value) for name, value in message.headers.raw_items() if name.lower() not in _NOT_PASSED_ON
    ]


def _copy(source: socket.socket, sink: socket.socket) -> None:
    try:
        while chunk := source.recv(_CHUNK):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        hang_up(source, sink)
