"""Real HTTP and SMTP servers on loopback that record what a channel sends them."""

import asyncio
import email
import email.policy
import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.smtp import SMTP


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._reply(self.server.receiver._take(body, self.headers))

    def do_GET(self):
        self.server.receiver.pings.append(self.path)
        self._reply(200)

    def _reply(self, status):
        self.send_response(status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        # Slack's plugin takes nothing else for success.
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class HttpReceiver:
    """`requests` holds every JSON body posted, `accepted` those answered 2xx, `pings` the paths of GETs."""

    def __init__(self):
        self.requests = []
        self.headers = []
        self.accepted = []
        self.pings = []
        self._statuses = deque()
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _HttpServer(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"json://{self.address}/hook"
        self.http_url = f"http://{self.address}"
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def answer(self, *statuses):
        """Answer the next posts with these statuses, and later ones with 200."""
        self._statuses.extend(statuses)

    def _take(self, body, headers):
        with self._lock:
            status = self._statuses.popleft() if self._statuses else 200
            if 200 <= status < 300:
                self.accepted.append(body)
            self.headers.append(headers)
            self.requests.append(body)
            return status


class SmtpReceiver:
    """`messages` holds each accepted mail as an EmailMessage, and `recipients` its envelope's addresses."""

    def __init__(self):
        self.messages = []
        self.recipients = []
        self._replies = deque()

    def __enter__(self):
        # aiosmtpd's own Controller cannot be given port 0.
        self._loop = asyncio.new_event_loop()
        listening = self._loop.create_server(
            lambda: SMTP(self, hostname="localhost", loop=self._loop), "127.0.0.1", 0
        )
        self._server = self._loop.run_until_complete(listening)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.url = f"mailto://{self.address}?from=tareas@example.com&to=owner@example.com"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def answer(self, *replies):
        """Refuse the next mails with these replies, such as "451 Try later"."""
        self._replies.extend(replies)

    async def handle_DATA(self, server, session, envelope):
        if self._replies:
            return self._replies.popleft()
        self.recipients.append(envelope.rcpt_tos)
        content = envelope.content.replace(b"\r\n", b"\n")
        self.messages.append(email.message_from_bytes(content, policy=email.policy.default))
        return "250 OK"

    async def _close(self):
        self._server.close()
        conversations = asyncio.all_tasks() - {asyncio.current_task()}
        for conversation in conversations:
            conversation.cancel()
        await asyncio.gather(*conversations, return_exceptions=True)
