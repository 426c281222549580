"""The sandbox's only way out: an HTTP proxy in the worker that leads to the listed hosts and no others."""

import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

import h11

from tareas.task.hosts import covering, entry_for
from tareas_workers.network import addresses
from tareas_workers.network.connections import Connections
from tareas_workers.network.exchange import DeclinedError, Exchange, Target
from tareas_workers.network.secrets.keyring import Keyring
from tareas_workers.network.secrets.relay import Relay
from tareas_workers.network.secrets.request_log import RequestLog

if TYPE_CHECKING:
    from tareas_workers.network.secrets.authority import Authority

MOST_CONNECTIONS = 64
MOST_RECORDED = 100
# How long one connection too many waits for another to end.
QUEUE_SECS = 5.0


class Proxy:
    """Serves a run's commands, each in a `with` block of its own. `hosts` holds entries in their stored form.

    With `break_off` its own answers lack their last byte, so that no client takes one for the page.
    It opens TLS only for the hosts of the secrets in `keyring`.
    """

    def __init__(
        self, hosts: Sequence[str], keyring: Keyring | None = None, *, break_off: bool = False
    ) -> None:
        self.hosts, self.break_off, self._keyring = tuple(hosts), break_off, keyring or Keyring()
        self._room = threading.Semaphore(MOST_CONNECTIONS)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._connections = Connections()
        self._reached: dict[str, str] = {}
        self._refused: dict[str, str] = {}
        self.log = RequestLog()
        return self

    def __exit__(self, *_: object) -> None:
        self._connections.close()

    @cached_property
    def authority(self) -> "Authority":
        """Ask for it before the first connection, since the command must be told to trust it."""
        # Only a worker that has a run with secrets loads cryptography.
        from tareas_workers.network.secrets.authority import Authority

        return Authority()

    @property
    def reached(self) -> list[str]:
        """The hosts that took a connection, in order."""
        with self._lock:
            return list(self._reached)

    @property
    def refused(self) -> dict[str, str]:
        """The hosts to which nothing was sent, each with a sentence that says why."""
        with self._lock:
            return dict(self._refused)

    def serve(self, listener: socket.socket, to: tuple[str, int] | None = None) -> None:
        """Take over a listening socket until the block ends. With `to`, all that arrives is for that host."""
        self._connections.start(partial(self._accept, listener, to))

    def _accept(self, listener: socket.socket, to: tuple[str, int] | None) -> None:
        with suppress(OSError), self._connections.holding(listener):
            while True:
                client, _ = listener.accept()
                if not self._room.acquire(timeout=QUEUE_SECS):
                    self._turn_away(client)
                    continue
                try:
                    self._connections.start(partial(self._answer, client, to))
                except OSError:
                    self._room.release()
                    self._turn_away(client)

    def _turn_away(self, client: socket.socket) -> None:
        why = f"Too many connections: a command can have {MOST_CONNECTIONS} at once."
        with suppress(OSError), self._connections.holding(client):
            Exchange(client, self._connections).decline(DeclinedError(503, why), break_off=self.break_off)

    def _answer(self, client: socket.socket, to: tuple[str, int] | None) -> None:
        try:
            with suppress(OSError, h11.ProtocolError), self._connections.holding(client):
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                exchange = Exchange(client, self._connections)
                if to:
                    return self._pass_on(client, exchange, Target(*to, "", ""))
                try:
                    self._carry(client, exchange, exchange.read_target())
                except DeclinedError as error:
                    exchange.decline(error, break_off=self.break_off)
        finally:
            self._room.release()

    def _carry(self, client: socket.socket, exchange: Exchange, target: Target) -> None:
        if (relay := self._relay_to(target)) is None:
            with self._connections.holding(self._dial(target)) as server:
                exchange.carry(server, target)
        elif exchange.wants_tunnel:
            exchange.accept_tunnel()
            relay.carry_all(client, self.authority)
        else:
            relay.carry_one(exchange)

    def _relay_to(self, target: Target) -> Relay | None:
        place = target.host, target.port
        if not (self._keyring.guards(*place) and covering(self.hosts, *place)):
            return None
        return Relay(self._keyring, self.log, self._connections, target, self._dial, self.break_off)

    def _pass_on(self, client: socket.socket, exchange: Exchange, target: Target) -> None:
        if relay := self._relay_to(target):
            relay.carry_all(client, self.authority)
            return
        # The client may speak anything, so a failure is told by hanging up.
        with suppress(DeclinedError), self._connections.holding(self._dial(target)) as server:
            exchange.join(server)

    def _dial(self, target: Target) -> socket.socket:
        host, port = target.host, target.port
        entry = entry_for(host, port)
        try:
            # Before any look-up, since the name itself could carry a secret to a name server.
            if not covering(self.hosts, host, port):
                raise addresses.RefusedError(f"{entry} is not in the task's hosts.")
            server = self._connections.dial(addresses.to_dial(host, port, self.hosts), port)
        except addresses.RefusedError as error:
            self._record(self._refused, entry, str(error))
            raise DeclinedError(403, str(error)) from None
        except OSError as error:
            raise DeclinedError(502, f"Cannot reach {entry}: {error.strerror or error}.") from None
        self._record(self._reached, entry)
        return server

    def _record(self, record: dict[str, str], entry: str, why: str = "") -> None:
        with self._lock:
            if len(record) < MOST_RECORDED:
                record.setdefault(entry, why)
