"""A program that opens listening sockets in a sandbox's network, and sends them back on standard input.

Its arguments are a descriptor of that network namespace, and each ADDRESS:PORT. It is a program because a
process with threads cannot enter a user namespace. It starts for every command, so it imports little.
"""

import _socket
import ctypes
import fcntl
import os
import sys

_NS_GET_USERNS = 0xB701
_IP_FREEBIND = 15


def main(network: int, addresses: list[str]) -> None:
    owner = fcntl.ioctl(network, _NS_GET_USERNS)
    # Root can make a sandbox without a user namespace.
    if not os.path.samestat(os.fstat(owner), os.stat("/proc/self/ns/user")):  # noqa: PTH116
        _enter(owner)
    _enter(network)
    descriptors = b"".join(
        _listen(*address.rsplit(":", 1)).to_bytes(4, sys.byteorder) for address in addresses
    )
    _socket.socket(fileno=0).sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])


def _listen(address: str, port: str) -> int:
    listener = _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET)
    # Bubblewrap may not have set up the loopback address yet.
    listener.setsockopt(_socket.IPPROTO_IP, _IP_FREEBIND, 1)
    listener.bind((address, int(port)))
    listener.listen(_socket.SOMAXCONN)
    return listener.detach()


def _enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        sys.exit(f"setns: {os.strerror(ctypes.get_errno())}")


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
