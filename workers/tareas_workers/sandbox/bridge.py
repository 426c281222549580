"""Leads from a sandbox to its proxy.

The sandbox keeps its empty network. One listening socket is opened in it from outside, and the worker
accepts on that, so no relay runs inside and the command inherits nothing.
"""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tareas_workers.interpreter import interpreter_environment
from tareas_workers.network.proxy import Proxy

# Each sandbox has its own ports. This one is above those that Linux hands out.
PORT = 61080

_URL = f"http://127.0.0.1:{PORT}"
_VARIABLES = {
    **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), _URL),
    # These two would otherwise prefer a proxy in their own settings.
    **dict.fromkeys(("pip_proxy", "npm_config_proxy", "npm_config_https_proxy"), _URL),
    # A listed 127.0.0.1:PORT is the host's, so it too must go through the proxy.
    **dict.fromkeys(("no_proxy", "npm_config_noproxy"), ""),
}
_LISTENER = Path(__file__).with_name("bridge_listener.py")
_WAIT_SECS = 30

_PROBLEM = "/dev/.bridge"
# The sandbox's first program. It fails as bubblewrap itself would, with the cause as its output.
GUARD = ("/bin/sh", "-c", f'if read -r why <{_PROBLEM}; then echo "$why"; exit 1; fi; exec "$@"', "sh")


@contextmanager
def bridge(proxy: Proxy) -> Iterator[tuple[list[str], list[int]]]:
    """Options and descriptors for bubblewrap, which must be started inside the block and run GUARD."""
    ours, theirs = socket.socketpair()
    reader, writer = os.pipe()
    with ours, theirs, os.fdopen(reader, "rb"), os.fdopen(writer, "wb") as problem:
        # Bubblewrap copies the pipe to its end, so it starts nothing until the bridge stands or has failed.
        options = ["--info-fd", str(theirs.fileno()), "--file", str(reader), _PROBLEM]
        for name, value in _VARIABLES.items():
            options += ["--setenv", name, value, "--setenv", name.upper(), value]
        yield options, [theirs.fileno(), reader]
        theirs.close()
        try:
            proxy.serve(_listen_in(_read_info(ours)))
        except (OSError, ValueError, KeyError, subprocess.TimeoutExpired) as error:
            problem.write(f"the bridge to its proxy failed: {str(error)[:500]}\n".encode(errors="replace"))


def _read_info(source: socket.socket) -> dict[str, int]:
    source.settimeout(_WAIT_SECS)
    text = b""
    while b"}" not in text and (chunk := source.recv(4096)):
        text += chunk
    return dict(json.loads(text))


def _listen_in(info: dict[str, int]) -> socket.socket:
    ours, theirs = socket.socketpair()
    with ours, theirs, Path(f"/proc/{info['child-pid']}/ns/net").open("rb") as network:
        # The id of a sandbox that failed could have passed to a process in the host's network.
        if os.fstat(network.fileno()).st_ino != info["net-namespace"]:
            raise OSError("the sandbox has ended")
        ended = subprocess.run(
            [sys.executable, "-P", "-S", _LISTENER, str(network.fileno()), str(PORT)],
            stdin=theirs.fileno(),
            capture_output=True,
            pass_fds=[network.fileno()],
            cwd="/",
            env=interpreter_environment(),
            timeout=_WAIT_SECS,
            start_new_session=True,
        )
        if ended.returncode != 0:
            last_line = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(last_line or f"exit status {ended.returncode}")
        theirs.close()
        _, (descriptor,), _, _ = socket.recv_fds(ours, 1, 1)
    listener = socket.socket(fileno=descriptor)
    listener.set_inheritable(False)
    return listener
