"""Carries a command's requests to a secret's host. Each is checked and swapped, and its answer masked."""

import select
import socket
import ssl
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import h11

from tareas.records import SecretRequest
from tareas.task.requests import READS
from tareas.text import clip
from tareas_workers.network.addresses import RefusedError
from tareas_workers.network.connections import Connections
from tareas_workers.network.exchange import HEAD_SECS, DeclinedError, Exchange, Peer, Target, passed_on
from tareas_workers.network.secrets import graphql_query
from tareas_workers.network.secrets.echoes import Echoes
from tareas_workers.network.secrets.keyring import Keyring, Outgoing
from tareas_workers.network.secrets.request_log import RequestLog
from tareas_workers.network.secrets.roots import verifying_context
from tareas_workers.network.tls_stream import Stream, TlsStream

if TYPE_CHECKING:
    from tareas_workers.network.secrets.authority import Authority

_TLS_HANDSHAKE = b"\x16"
_WITHOUT_BODY = (204, 304)
# Any bytes pass through this unchanged.
_TEXT = ("utf-8", "surrogateescape")


@dataclass
class Relay:
    """For one connection from a command. Nothing is looked up or dialled until a request has passed."""

    keyring: Keyring
    log: RequestLog
    connections: Connections
    target: Target
    dial: Callable[[Target], socket.socket]
    break_off: bool
    _server: Peer | None = None
    _secure: bool = False
    _to_server: ExitStack = field(default_factory=ExitStack)

    def carry_one(self, exchange: Exchange) -> None:
        """A request that came to the proxy itself, with a whole http:// URL."""
        with self._to_server:
            self._carry(exchange, self.target.path, last=True)
        exchange.linger()

    def carry_all(self, client: socket.socket, authority: "Authority") -> None:
        """Whatever comes through a tunnel, in TLS or not."""
        client.settimeout(HEAD_SECS)
        self._secure = client.recv(1, socket.MSG_PEEK) == _TLS_HANDSHAKE
        stream = TlsStream(client, authority.context_for(self.target.host)) if self._secure else client
        exchange = Exchange(stream, self.connections)
        with self._to_server:
            try:
                while True:
                    self._carry(exchange, exchange.read_request().target.decode(), last=False)
                    if not exchange.client.start_next():
                        return exchange.linger()
            except DeclinedError as error:
                exchange.decline(error, break_off=self.break_off)

    def _carry(self, exchange: Exchange, path: str, *, last: bool) -> None:
        headers = [(name.decode(), value.decode(*_TEXT)) for name, value in passed_on(exchange.request)]
        host, port, method = self.target.host, self.target.port, exchange.request.method.decode()
        request = Outgoing(method, self._secure, host, port, path, headers)
        try:
            request, body = self._admitted(exchange, request, last)
        except RefusedError as error:
            self.log.add(
                SecretRequest(method=clip(method, 20), url=request.url, refusal=clip(str(error), 500))
            )
            raise DeclinedError(403, f"Tareas did not send this. {error}") from None
        server = self._connected()
        names = tuple(secret.name for secret in self.keyring.used_in(request))
        answered = (
            self.log.add(SecretRequest(method=method, url=request.url, secrets=names)) if names else None
        )
        swapped, echoes = self.keyring.swapped(request)
        sent = [
            (name.encode(), value.encode(*_TEXT)) for name, value in [("Host", request.authority), *swapped]
        ]
        head = h11.Request(method=method, target=request.target, headers=sent)
        response = exchange.ask(server, head, host, body)
        if answered:
            answered(response.status_code)
        self._answer(exchange, server, response, echoes, last=last)

    def _admitted(self, exchange: Exchange, request: Outgoing, last: bool) -> tuple[Outgoing, bytes | None]:
        """Also gives the body, if it had to be read."""
        given = dict(exchange.request.headers)
        named = given.get(b"host", b"").decode("latin-1").lower()
        # In a whole URL, the URL says where a request goes.
        if not last and named not in ("", request.authority, f"{request.host}:{request.port}"):
            raise RefusedError(f"Its Host header names another host than {request.authority}.")
        if not request.target.startswith("/") or "#" in request.target:
            raise RefusedError("Its address is not a path.")
        # A server that ignores such a body would take it for the beginning of the next request.
        has_body = b"transfer-encoding" in given or int(given.get(b"content-length", 0))
        if has_body and request.method in READS:
            raise RefusedError(f"A {request.method} to the host of a secret cannot have a body.")
        request = self.keyring.checked(request)
        body = exchange.read_body(graphql_query.LARGEST) if self.keyring.needs_body(request) else None
        if not self.keyring.allowance(request, body or b""):
            raise RefusedError(self.keyring.why_not(request))
        return request, body

    def _connected(self) -> Peer:
        if self._server and self._server.start_next() and not _has_spoken(self._server.socket):
            return self._server
        self._to_server.close()
        server = self._to_server.enter_context(self.connections.holding(self.dial(self.target)))
        self._server = Peer.to_server(self._verified(server) if self._secure else server)
        return self._server

    def _verified(self, server: socket.socket) -> TlsStream:
        try:
            return TlsStream(server, verifying_context(), self.target.host.strip("[]"))
        except ssl.SSLCertVerificationError as error:
            cause = f"its certificate is not valid ({error.verify_message.rstrip('.')})"
        except OSError:
            cause = "TLS could not be set up"
        raise DeclinedError(502, f"Nothing was sent to {self.target.host}: {cause}.")

    def _answer(
        self, exchange: Exchange, server: Peer, response: h11.Response, echoes: Echoes, *, last: bool
    ) -> None:
        client, status = exchange.client, response.status_code
        encodings = {value.lower() for name, value in response.headers if name == b"content-encoding"}
        if encodings - {b"identity", b""} and status not in _WITHOUT_BODY:
            cause = "compressed its answer unasked, so a secret in it could not be masked"
            raise DeclinedError(502, f"{self.target.host} got the request, but {cause}.")
        headers = [
            (name, echoes.masked(value))
            for name, value in passed_on(response)
            # A session is as good as the secret that opened it.
            if name.lower() != b"set-cookie" and echoes.masked(name) == name
        ]
        if last or client.http.their_state is not h11.DONE:
            headers.append((b"Connection", b"close"))
        client.send(h11.Response(status_code=status, reason=echoes.masked(response.reason), headers=headers))
        while isinstance(event := server.receive(), h11.Data):
            if data := echoes.more(event.data):
                client.send(h11.Data(data))
        if rest := echoes.rest():
            client.send(h11.Data(rest))
        client.send(h11.EndOfMessage())


def _has_spoken(server: Stream) -> bool:
    """Between two answers, that means that it has hung up."""
    waiting = select.poll()
    waiting.register(server, select.POLLIN)
    return bool(waiting.poll(0))
