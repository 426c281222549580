"""The sandbox's system-call filter.

A read-only mount does not stop a connection to a Unix socket on it, and one such socket (Docker's, a
database's) is a way out. They can lie anywhere, so the sandbox cannot make Unix sockets at all, except
for connected pairs.
"""

import errno
import socket
import struct
from typing import NamedTuple


class Machine(NamedTuple):
    audit_arch: int
    socket: int
    socketpair: int
    keyring_calls: tuple[int, ...]


MACHINES = {
    "x86_64": Machine(0xC000003E, socket=41, socketpair=53, keyring_calls=(248, 249, 250)),
    "aarch64": Machine(0xC00000B7, socket=198, socketpair=199, keyring_calls=(217, 218, 219)),
}

# A ring can open sockets without the system call.
_IO_URING_SETUP = 425
_FIRST_X32_CALL = 0x40000000
_AF_NETLINK = 16
_SOCKET_TYPE_BITS = 0xF

# Classic BPF operations, and offsets into struct seccomp_data.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _ARCH, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24


def _step(operation: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("=HBBI", operation, skip_if_true, skip_if_false, value)


_ALLOW = _step(_RETURN, 0x7FFF0000)
_DENY = _step(_RETURN, 0x00050000 | errno.EPERM)


def _when(value: int, steps: list[bytes]) -> list[bytes]:
    return [_step(_IF_EQUAL, value, skip_if_false=len(steps)), *steps]


def _allow_only(*values: int) -> list[bytes]:
    return [*(step for value in values for step in _when(value, [_ALLOW])), _DENY]


def program(machine_name: str) -> bytes:
    machine = MACHINES[machine_name]
    # These families are confined by the empty network namespace.
    family = [_step(_LOAD, _FIRST_ARGUMENT), *_allow_only(socket.AF_INET, socket.AF_INET6, _AF_NETLINK)]
    # One end of a datagram pair could still send to any address.
    pair = [
        _step(_LOAD, _SECOND_ARGUMENT),
        _step(_AND, _SOCKET_TYPE_BITS),
        *_allow_only(socket.SOCK_STREAM, socket.SOCK_SEQPACKET),
    ]
    steps = [
        # Other calling conventions number the same calls differently.
        _step(_LOAD, _ARCH),
        _step(_IF_EQUAL, machine.audit_arch, skip_if_true=1),
        _DENY,
        _step(_LOAD, _CALL),
        _step(_IF_AT_LEAST, _FIRST_X32_CALL, skip_if_false=1),
        _DENY,
        *_when(machine.socket, family),
        *_when(machine.socketpair, pair),
        *(step for call in (_IO_URING_SETUP, *machine.keyring_calls) for step in _when(call, [_DENY])),
        _ALLOW,
    ]
    return b"".join(steps)
