"""What the proxy's swap of a secret costs, beside its plain tunnel."""

import os
import socket
import ssl
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from unittest import mock

import trustme

from tareas_workers.network.proxy import Proxy
from tareas_workers.network.secrets.keyring import Keyring, Secret

TOKEN = "ghp_R3alT0kenThatNoCommandMayEverSee0042"
REQUESTS, MEGABYTES = 100, 200
_PLAIN = {"PATH": os.environ["PATH"]}


def measure(rig, report):
    """A request and a download of 200 MB by curl, with a secret swapped in and through a plain tunnel."""
    requests, megabytes = (max(5, round(full * rig.scale)) for full in (REQUESTS, MEGABYTES))
    times, rates = {True: [], False: []}, {True: [], False: []}
    with tempfile.TemporaryDirectory() as name, _origin(folder := Path(name)) as host:
        for swapped in (False, True) * rig.repeat:
            with _through_proxy(folder, host, swapped) as curl:
                times[swapped].append(1000 * median(curl(0) for _ in range(requests)))
                rates[swapped].append(megabytes / curl(megabytes))
    plain = report.figure("A request on a new connection, plain", times[False], "ms")
    added = report.figure("A request on a new connection, swapped", times[True], "ms") - plain
    report.target("What the swap adds", added, "ms", at_most=10)
    plain = report.figure("A download, plain", rates[False], "MB/s")
    share = 100 * report.figure("A download, swapped", rates[True], "MB/s") / plain
    report.target("Share of the plain tunnel's throughput", share, "%", at_least=50)


@contextmanager
def _through_proxy(folder, host, swapped):
    """Gives a function that downloads so many megabytes, and returns the seconds that it took."""
    secret, trust = Secret("TOKEN", (host,), TOKEN), folder / "roots.pem"
    keyring = Keyring([secret], [f"GET {host}/*"]) if swapped else None
    with mock.patch.dict(os.environ, SSL_CERT_FILE=str(trust)), Proxy([host], keyring) as proxy:
        if swapped:
            (trust := folder / "run.pem").write_bytes(proxy.authority.certificate)
        listener = socket.create_server(("127.0.0.1", 0))
        line = ["curl", "-q", "-fsS", "--noproxy", "", "-x", f"127.0.0.1:{listener.getsockname()[1]}"]
        line += ["--cacert", trust, "-H", f"Authorization: Bearer {secret.stand_in if swapped else TOKEN}"]
        line += ["-o", os.devnull, "-w", "%{size_download} %{time_total}"]
        proxy.serve(listener)

        def curl(megabytes):
            size, seconds = subprocess.check_output(
                [*line, f"https://{host}/{megabytes}"], env=_PLAIN
            ).split()
            assert int(size) == megabytes * 10**6
            return float(seconds)

        yield curl


@contextmanager
def _origin(folder):
    """In a process of its own, so that it does not share the proxy's interpreter."""
    command = [sys.executable, "-m", __name__, folder]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]
    ) as server:
        try:
            yield f"127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    # Like a git pack, it does not compress.
    megabyte = os.urandom(10**6)

    def do_GET(self):
        megabytes = int(self.path[1:])
        self.send_response(200 if self.headers["Authorization"] == f"Bearer {TOKEN}" else 401)
        self.send_header("Content-Length", megabytes * 10**6)
        self.end_headers()
        for _ in range(megabytes):
            self.wfile.write(self.megabyte)

    def log_message(self, *_):
        pass


def _serve(folder):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(folder / "roots.pem")
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        print(server.server_port, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
