"""One request to the proxy: where it wants to go, and carrying it there.

A connection carries one request or one tunnel and then closes, so it can never switch to another host.
"""

import re
import socket
import ssl
import time
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, Self

import h11

from tareas.task import hosts
from tareas_workers.network.connections import Connections, hang_up
from tareas_workers.network.tls_stream import Stream

_CHUNK = 65536
_LARGEST_HEAD = 65536
HEAD_SECS = 30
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
    def __init__(self, client: Stream, connections: Connections) -> None:
        self._connections = connections
        self.client = Peer(client, h11.Connection(h11.SERVER, _LARGEST_HEAD))

    def read_request(self) -> h11.Request:
        self.client.socket.settimeout(HEAD_SECS)
        try:
            request = self.client.receive()
        except h11.RemoteProtocolError as error:
            raise DeclinedError(error.error_status_hint, "The request is too large or is not HTTP.") from None
        if not isinstance(request, h11.Request):
            raise ConnectionAbortedError
        if {b"content-length", b"transfer-encoding"} <= {name for name, _ in request.headers}:
            raise DeclinedError(400, "The request has both Content-Length and Transfer-Encoding.")
        self.request = request
        return request

    def read_target(self) -> Target:
        return _target_of(self.read_request())

    @property
    def wants_tunnel(self) -> bool:
        return self.request.method == b"CONNECT"

    def accept_tunnel(self) -> None:
        self.client.socket.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")

    def carry(self, server: socket.socket, target: Target) -> None:
        if self.wants_tunnel:
            self.accept_tunnel()
            server.sendall(self.client.http.trailing_data[0])
            self.join(server)
        else:
            self._forward(Peer.to_server(server), target)

    def read_body(self, limit: int) -> bytes:
        """It stops soon after the limit."""
        body = bytearray()
        for event in self._body():
            body += event.data
            if len(body) > limit:
                break
        return bytes(body)

    def ask(self, server: "Peer", head: h11.Request, host: str, body: bytes | None = None) -> h11.Response:
        """Send a request, with the client's body unless that was read, and wait for the answer's head."""
        self.client.socket.settimeout(_SILENCE_SECS)
        server.socket.settimeout(_SILENCE_SECS)
        for event in chain([head], self._body() if body is None else [h11.Data(body)], [h11.EndOfMessage()]):
            try:
                server.send(event)
            except (ConnectionError, ssl.SSLError):
                # A server may answer and hang up before it has read the whole body.
                break
        try:
            while not isinstance(answer := server.receive(), h11.Response):
                pass
        except (OSError, h11.RemoteProtocolError):
            raise DeclinedError(502, f"{host} gave no answer in HTTP.") from None
        return answer

    def decline(self, error: DeclinedError, *, break_off: bool) -> None:
        client = self.client.socket
        # Also in the status line, which is all that some programs show of a refused tunnel.
        why = str(error).encode("ascii", "replace")
        client.settimeout(_LINGER_SECS)
        client.sendall(
            b"HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n"
            b"Connection: close\r\n\r\n%s\n" % (error.status, why, len(why) + 1 + break_off, why)
        )
        self.linger()

    def join(self, server: socket.socket) -> None:
        """Copy both ways until both sides are done."""
        client = self.client.socket
        client.settimeout(None)
        server.settimeout(None)
        upload = self._connections.start(lambda: _copy(client, server))
        _copy(server, client)
        upload.join()

    def _forward(self, server: "Peer", target: Target) -> None:
        client = self.client
        # The host that was checked, whatever the header said.
        headers = [(b"Host", target.authority.encode()), *passed_on(self.request), _CLOSE]
        head = h11.Request(method=self.request.method, target=target.path, headers=headers)
        answer = self.ask(server, head, target.host)
        headers = [*passed_on(answer), _CLOSE]
        client.send(h11.Response(status_code=answer.status_code, reason=answer.reason, headers=headers))
        while isinstance(event := server.receive(), h11.Data):
            client.send(event)
        client.send(h11.EndOfMessage())
        self.linger()

    def _body(self) -> Iterator[h11.Data]:
        if self.client.http.they_are_waiting_for_100_continue:
            self.client.send(h11.InformationalResponse(status_code=100, headers=[]))
        while isinstance(event := self.client.receive(), h11.Data):
            yield event

    def linger(self) -> None:
        # Closing with unread data resets the connection, and the client could lose the answer.
        client, deadline = self.client.socket, time.monotonic() + _LINGER_SECS
        client.settimeout(_LINGER_SECS)
        client.shutdown(socket.SHUT_WR)
        while client.recv(_CHUNK) and time.monotonic() < deadline:
            pass


class Peer(NamedTuple):
    socket: Stream
    http: h11.Connection

    @classmethod
    def to_server(cls, server: Stream) -> Self:
        return cls(server, h11.Connection(h11.CLIENT, _LARGEST_HEAD))

    def start_next(self) -> bool:
        """Whether the connection can carry another request."""
        if can := self.http.our_state is self.http.their_state is h11.DONE:
            self.http.start_next_cycle()
        return can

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
    try:
        host = hosts.canonical(found["host"])
    except ValueError as error:
        raise DeclinedError(400, str(error)) from None
    path = found.groupdict().get("path") or ""
    return Target(host, port, found["authority"], path if path.startswith("/") else f"/{path}")


def passed_on(message: h11.Request | h11.Response) -> list[tuple[bytes, bytes]]:
    return [
        (name, value) for name, value in message.headers.raw_items() if name.lower() not in _NOT_PASSED_ON
    ]


def _copy(source: Stream, sink: Stream) -> None:
    try:
        while chunk := source.recv(_CHUNK):
            sink.sendall(chunk)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        hang_up(source, sink)
