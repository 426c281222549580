"""Leads from a sandbox to its proxy.

The sandbox keeps its empty network. Listening sockets are opened in it from outside, and the worker
accepts on those, so no relay runs inside and the command inherits nothing.
"""

import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from ipaddress import IPv4Address
from pathlib import Path

from tareas.task import hosts
from tareas_workers.interpreter import interpreter_environment
from tareas_workers.network.proxy import Proxy

# Each sandbox has its own ports. This one is above those that Linux hands out.
PORT = 61080

_URL = f"http://127.0.0.1:{PORT}"
_VARIABLES = {
    **dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), _URL),
    # These two would otherwise prefer a proxy in their own settings.
    **dict.fromkeys(("pip_proxy", "npm_config_proxy", "npm_config_https_proxy"), _URL),
    # Loopback is the sandbox's own. A listed port there has a listener of the bridge.
    **dict.fromkeys(("no_proxy", "npm_config_noproxy"), "localhost,127.0.0.1,::1,0.0.0.0"),
}
VARIABLES = {**_VARIABLES, **{name.upper(): value for name, value in _VARIABLES.items()}}
VARIABLES["NODE_USE_ENV_PROXY"] = "1"
_LISTENER = Path(__file__).with_name("bridge_listener.py")
_WAIT_SECS = 30
_FIRST_ADDRESS = IPv4Address("127.61.0.1")
# One message carries up to 253 descriptors.
_MOST_DIRECT = 64


class Bridge:
    """Besides the proxy's port, each listed name and loopback port gets an address in the sandbox.

    That serves programs that ignore a proxy, such as `fetch` in Node before 24.
    """

    def __init__(self, proxy: Proxy, listens_on: int | None = None) -> None:
        self._proxy, self._own = proxy, [PORT, *filter(None, [listens_on])]
        # For the sandbox's /etc/hosts.
        self.addresses: dict[str, str] = {}
        self._direct: dict[tuple[str, int], str] = {}
        exact = sorted(hosts.exact(proxy.hosts), key=lambda pair: not hosts.address_in(pair[0]))
        for host, port in exact:
            address = hosts.address_in(host)
            if len(self._direct) == _MOST_DIRECT or host == "localhost" or port in self._own:
                continue
            if address is None:
                inside = self.addresses.setdefault(host, str(_FIRST_ADDRESS + len(self.addresses)))
                self._direct[inside, port] = host
            elif address.is_loopback:
                self._direct[str(address), port] = host

    @property
    def ports(self) -> set[int]:
        return {*self._own, *(port for _, port in self._direct)}

    def connect(self, info: Mapping[str, int]) -> socket.socket | None:
        """`info` is what bubblewrap says of its new sandbox. Returns the socket for `listens_on`."""
        first, *others = _listen_in(info, [*(("127.0.0.1", port) for port in self._own), *self._direct])
        self._proxy.serve(first)
        callers = others.pop(0) if len(self._own) > 1 else None
        for listener, ((_, port), host) in zip(others, self._direct.items(), strict=True):
            self._proxy.serve(listener, (host, port))
        return callers


def _listen_in(info: Mapping[str, int], addresses: list[tuple[str, int]]) -> list[socket.socket]:
    ours, theirs = socket.socketpair()
    with ours, theirs, Path(f"/proc/{info['child-pid']}/ns/net").open("rb") as network:
        # The id of a sandbox that failed could have passed to a process in the host's network.
        if os.fstat(network.fileno()).st_ino != info["net-namespace"]:
            raise OSError("the sandbox has ended")
        ended = subprocess.run(
            [sys.executable, "-P", "-S", str(_LISTENER), str(network.fileno())]
            + [f"{address}:{port}" for address, port in addresses],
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
        _, descriptors, _, _ = socket.recv_fds(ours, 1, len(addresses))
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return [socket.socket(fileno=descriptor) for descriptor in descriptors]
