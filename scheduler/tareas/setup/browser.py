"""Opens a page whose address is a secret."""

import os
import secrets
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tareas.config.loading import without_key_file

_WAIT_SECS = 30
_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"


def has_display() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    is_at_a_mac = sys.platform == "darwin" and not os.environ.get("SSH_CONNECTION")
    return is_at_a_mac or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def open_page(page: str) -> bool:
    """From a process without the keys, which the browser would hand to every program that it starts."""
    command = [sys.executable, "-P", "-c", _OPEN, page]
    return not subprocess.call(command, env=without_key_file(), stdin=subprocess.DEVNULL)


def open_privately(link: str) -> bool:
    """Every user can read a browser's arguments, so it is given an address that leads to `link` only once."""
    path, done, followed = f"/{secrets.token_urlsafe(16)}", threading.Event(), threading.Lock()

    class Redirect(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path != path or not followed.acquire(blocking=False):
                self.send_error(404)
                return
            self.send_response(303)
            self.send_header("Location", link)
            self.end_headers()
            done.set()

        def log_message(self, *_: object) -> None:
            pass

    def launch() -> None:
        if not open_page(f"http://127.0.0.1:{server.server_port}{path}"):
            done.set()

    with ThreadingHTTPServer(("127.0.0.1", 0), Redirect) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        threading.Thread(target=launch, daemon=True).start()
        done.wait(_WAIT_SECS)
        server.shutdown()
    return followed.locked()
