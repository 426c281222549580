"""A web server on loopback for the sandbox's proxy to lead to. It serves a folder, and echoes a POST."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.support.servers import need


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, request, address, server):
        super().__init__(request, address, server, directory=server.folder)

    def do_POST(self):
        if "Content-Length" in self.headers:
            body = self.rfile.read(int(self.headers["Content-Length"]))
        else:
            body = b"".join(iter(self._chunk, b""))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _chunk(self):
        return self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]

    def log_request(self, *_):
        self.server.requests.append((self.path, self.headers))

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """Clients hang up when they please."""


@contextmanager
def origin(folder, certificate=None):
    """Gives the server, with `port`, `entry` for `hosts`, and the `requests` that it answered."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.folder, server.requests, server.port = folder, [], server.server_address[1]
        server.entry = f"127.0.0.1:{server.port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def certify(file, name):
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}"
    more = ["-addext", f"subjectAltName=DNS:{name}", "-keyout", file.with_suffix(".key"), "-out", file]
    subprocess.run(
        [need("openssl", "apt install openssl"), *request.split(), *more], check=True, capture_output=True
    )
    return file
