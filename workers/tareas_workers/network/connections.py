"""The sockets and threads of one proxy, which all end together."""

import errno
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from tareas_workers.network.tls_stream import Stream

_DIAL_SECS = 10
# A thread that is looking up a name cannot be woken. It finds everything closed when it returns.
_JOIN_SECS = 0.2


class Connections:
    def __init__(self) -> None:
        self.closed = False
        self._lock = threading.Lock()
        self._sockets: set[socket.socket] = set()
        self._threads: list[threading.Thread] = []

    @contextmanager
    def holding(self, held: socket.socket) -> Iterator[socket.socket]:
        """Closes the socket afterwards. Until then, `close` wakes whatever waits on it."""
        try:
            with self._lock:
                self._sockets.add(held)
            self._check_open()
            yield held
        finally:
            # Forgotten first, or `close` could shut down a stranger that got the same descriptor.
            with self._lock:
                self._sockets.discard(held)
            held.close()

    def dial(self, addresses: Sequence[str], port: int) -> socket.socket:
        """A connection to the first address that answers. Nothing is looked up."""
        for address in addresses[:-1]:
            with suppress(OSError):
                return self._dial(address, port)
        return self._dial(addresses[-1], port)

    def start(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=work, name="proxy", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:
            raise OSError(errno.EAGAIN, str(error)) from None
        with self._lock:
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]
        return thread

    def close(self) -> None:
        with self._lock:
            self.closed = True
            for held in self._sockets:
                hang_up(held)
            threads = self._threads
        deadline = time.monotonic() + _JOIN_SECS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _dial(self, address: str, port: int) -> socket.socket:
        with self.holding(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)) as server:
            server.settimeout(_DIAL_SECS)
            server.connect((address, port))
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return server.dup()

    def _check_open(self) -> None:
        if self.closed:
            raise ConnectionAbortedError(errno.ECONNABORTED, "The command is over")


def hang_up(*sockets: Stream) -> None:
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
