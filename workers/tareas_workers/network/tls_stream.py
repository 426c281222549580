"""TLS over a socket that stays its owner's to close.

`SSLSocket` takes a socket over, and makes several system calls for each 16 kB, which slows a download.
"""

import socket
import ssl
from contextlib import suppress

_CHUNK = 120_000


class TlsStream:
    """It has what the proxy uses of a socket. Without a `host` to verify, it is the server's side."""

    def __init__(self, plain: socket.socket, context: ssl.SSLContext, host: str | None = None) -> None:
        self._plain, self._incoming, self._outgoing = plain, ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, host is None, host)
        self.settimeout, self.fileno = plain.settimeout, plain.fileno
        while True:
            try:
                self._tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                self._flush()
                self._fill()
        self._flush()

    def recv(self, size: int) -> bytes:
        """All that has arrived, which can be more than `size`. Nothing, once the other side has closed."""
        parts: list[bytes] = []
        while True:
            try:
                while part := self._tls.read(16384):
                    parts.append(part)
            except ssl.SSLWantReadError:
                if not parts:
                    self._fill()
                    continue
            except (ssl.SSLEOFError, ssl.SSLZeroReturnError):
                # Many servers hang up without a word, and HTTP's framing tells whether something is missing.
                pass
            return b"".join(parts)

    def sendall(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._tls.write(rest) :]
        self._flush()

    def shutdown(self, how: int) -> None:
        # It would wait for the other side to close too.
        with suppress(ssl.SSLError):
            self._tls.unwrap()
        self._flush()
        self._plain.shutdown(how)

    def _fill(self) -> None:
        if data := self._plain.recv(_CHUNK):
            self._incoming.write(data)
        else:
            self._incoming.write_eof()

    def _flush(self) -> None:
        if self._outgoing.pending:
            self._plain.sendall(self._outgoing.read())


Stream = socket.socket | TlsStream
