"""A program that opens a listening socket in a sandbox's network, and sends it back on standard input.

Its arguments are a descriptor of that network namespace, and the port. It is a program because a process
with threads cannot enter a user namespace. It starts for every command, so it imports as little as it can.
"""

import _socket
import ctypes
import fcntl
import os
import sys

_NS_GET_USERNS = 0xB701
_IP_FREEBIND = 15


def main(network: int, port: int) -> None:
    owner = fcntl.ioctl(network, _NS_GET_USERNS)
    # Root can make a sandbox without a user namespace.
    if not os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):  # noqa: PTH116
        _enter(owner)
    _enter(network)
    listener = _socket.socket()
    # Bubblewrap may not have set up the loopback address yet.
    listener.setsockopt(_socket.IPPROTO_IP, _IP_FREEBIND, 1)
    listener.bind(("127.0.0.1", port))
    listener.listen(_socket.SOMAXCONN)
    rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))
    _socket.socket(fileno=0).sendmsg([b"."], [rights])


def _enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        sys.exit(f"setns: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
