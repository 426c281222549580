"""A proxy that speaks HTTP and SOCKS5 on one port. Whatever host is asked for, it dials loopback."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlsplit


class ProxyServer(socketserver.ThreadingTCPServer):
    """`login` is the "user:password" that it demands. With `status` it refuses every request."""

    daemon_threads = True

    def __init__(self, *, login=None, status=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.login, self.status = login, status
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.asked = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with suppress(OSError):
            first = self.request.recv(1, socket.MSG_PEEK)
            if first:
                self._socks() if first == b"\x05" else self._http()

    def _socks(self):
        self._read(1)
        method = b"\x02" if self.server.login else b"\x00"
        if method not in self._counted():
            return self.wfile.write(b"\x05\xff")
        self.wfile.write(b"\x05" + method)
        if self.server.login:
            self._read(1)
            if (self._counted() + b":" + self._counted()).decode() != self.server.login:
                return self.wfile.write(b"\x01\x01")
            self.wfile.write(b"\x01\x00")
        host = self._counted().decode() if self._read(4)[3] == 3 else socket.inet_ntoa(self._read(4))
        port = int.from_bytes(self._read(2))
        self.server.asked.append(("socks5", host))
        self.wfile.write(bytes([5, 5 if self.server.status else 0, 0, 1]) + bytes(6))
        return None if self.server.status else self._relay(port)

    def _http(self):
        method, target, version = self.rfile.readline().decode().split()
        headers = b"".join(iter(self.rfile.readline, b"\r\n"))
        if self.server.login and base64.b64encode(self.server.login.encode()) not in headers:
            return self._refuse(407)
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        self.server.asked.append(("http", url.hostname))
        if self.server.status:
            return self._refuse(self.server.status)
        if method == "CONNECT":
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            return self._relay(url.port)
        # One request a connection, since only the first is rewritten.
        path = url._replace(scheme="", netloc="").geturl()
        head = f"{method} {path} {version}\r\nConnection: close\r\n".encode()
        return self._relay(url.port, head + headers + b"\r\n", answer_header=b"Connection: close\r\n")

    def _refuse(self, status):
        head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Length: 0\r\nConnection: close"
        self.wfile.write(f"{head}\r\n\r\n".encode())
        # Closing with a request unread would reset the connection before the answer is seen.
        self.rfile.read()

    def _relay(self, port, first=b"", answer_header=b""):
        with socket.create_connection(("127.0.0.1", port)) as far:
            far.sendall(first)
            while True:
                for end in select.select([self.request, far], [], [])[0]:
                    if not (data := end.recv(65536)):
                        return
                    if end is far:
                        self.request.sendall(data.replace(b"\r\n", b"\r\n" + answer_header, 1))
                        answer_header = b""
                    else:
                        far.sendall(data)

    def _read(self, size):
        return self.request.recv(size, socket.MSG_WAITALL)

    def _counted(self):
        return self._read(self._read(1)[0])
