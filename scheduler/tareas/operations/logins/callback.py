"""Receives the address to which a browser is sent after signing in: from the browser, or pasted."""

import queue
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Self
from urllib.parse import parse_qsl


class Callback(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        # Only an address with this `state` answers our request.
        self.state: str | None = None
        self.addresses: queue.SimpleQueue[str] = queue.SimpleQueue()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def offer(self, address: str) -> bool:
        address = address.strip().strip("\"'<>").partition("#")[0]
        if ours := ("state", self.state) in parse_qsl(address.partition("?")[2]):
            # An address bar may leave out the scheme.
            self.addresses.put(address if address.startswith("http") else f"http://{address}")
        return ours


class _Handler(BaseHTTPRequestHandler):
    server: Callback
    timeout = 10

    def do_GET(self) -> None:
        if not self.server.offer(self.server.origin + self.path):
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.end_headers()
        self.wfile.write(b"You can close this tab. The terminal says whether Tareas is signed in.")
        return None

    def log_message(self, *_: object) -> None:
        """The address holds the code."""
