"""A web server on loopback that notes what it was asked."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        _, redirects, target = self.path.partition("/to?")
        is_file = isinstance(page := self.server.page, bytes)
        body = page if is_file else page.encode()
        self.send_response(302 if redirects else 200)
        self.send_header("Location", target)
        self.send_header(
            "Content-Type", "application/octet-stream" if is_file else "text/html; charset=utf-8"
        )
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving_page(page):
    """Every path gives the page, and `/to?URL` redirects."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.page, server.asked, server.host = page, [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
