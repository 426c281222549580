"""The HTTP side: one thread per connection, so a held reply delays no other."""

import json
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any, Self

from .other_wires import bedrock_stream
from .replies import Scripted, call, error
from .requests import Request, read
from .wires import write


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.env = {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "made-up-anthropic-key",
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "made-up-openai-key",
            "OLLAMA_BASE_URL": f"{self.url}/v1",
            "OLLAMA_API_KEY": "made-up-ollama-key",
        }
        self.requests: list[Request] = []
        self.confirms = True
        """Whether it stands by an answer that it is asked about. A test of that question turns this off."""
        self.confirmed: list[Request] = []
        """The questions that it so answered. They take no scripted reply, and are not in `requests`."""
        self.loaded: dict[str, int] = {}
        """The window of each model that Ollama's /api/ps lists."""
        self.connections: set[socket.socket] = set()
        self.closing = threading.Event()
        self._queue: deque[Scripted] = deque()
        self._respond: Callable[[Request], Scripted] | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), name="model-server", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def server_bind(self) -> None:
        # HTTPServer's own asks DNS for the host's name.
        TCPServer.server_bind(self)

    def replies(self, *replies: Scripted) -> None:
        self._queue.extend(replies)

    def respond_with(self, respond: Callable[[Request], Scripted]) -> None:
        """Answer from the request whenever no reply is queued. It is called from many threads."""
        self._respond = respond

    def reset(self) -> None:
        self.requests.clear()
        self.confirmed.clear()
        self.loaded.clear()
        self.confirms = True
        self._queue.clear()
        self._respond = None

    def reply_to(self, request: Request) -> Scripted:
        fault = request.fault()
        if self.confirms and request.asks_to_confirm and not fault:
            self.confirmed.append(request)
            return call("finish", {"outcome": "done"})
        self.requests.append(request)
        if fault:
            return error(400, fault)
        with suppress(IndexError):
            return self._queue.popleft()
        if self._respond is None:
            return error(400, "The test scripted no reply for this request")
        try:
            return self._respond(request)
        except Exception as failure:
            return error(400, f"The test's reply function raised {failure!r}")


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            # Tests kill clients in the middle of a request.
            with suppress(ConnectionError):
                super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def do_GET(self) -> None:
        if self.path != "/api/ps" or not self.server.loaded:
            self.send_error(404)
            return
        loaded = self.server.loaded.items()
        body = json.dumps({"models": [{"name": n, "model": n, "context_length": w} for n, w in loaded]})
        self.send_response_only(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_POST(self) -> None:
        length = int(self.headers["content-length"])
        sent = self.rfile.read(length)
        if len(sent) < length:
            raise ConnectionAbortedError
        request = read(self.path, json.loads(sent))
        if request is None:
            self.send_error(404)
            return
        reply = self.server.reply_to(request)
        self._wait(reply)
        if reply.dropped or self.server.closing.is_set():
            self.close_connection = True
            return
        if request.wire == "bedrock-stream" and reply.status == 200:
            self._stream(bedrock_stream(request, reply), reply.pace)
            return
        content_type, text = write(request, reply)
        body = text.encode()
        self.send_response_only(reply.status)
        for name, value in {
            "content-type": content_type,
            "content-length": len(body),
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, events: Iterable[bytes], pace: float) -> None:
        self.send_response_only(200)
        self.send_header("content-type", "application/vnd.amazon.eventstream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))
            self.wfile.flush()
            self.server.closing.wait(pace)
        self.wfile.write(b"0\r\n\r\n")

    def _wait(self, reply: Scripted) -> None:
        while reply.hold and not reply.hold.wait(0.5) and not self.server.closing.is_set():
            pass
        if reply.delay:
            self.server.closing.wait(reply.delay)

    def log_message(self, format: str, *args: Any) -> None:
        pass
