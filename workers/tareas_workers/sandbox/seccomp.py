"""The sandbox's system-call filters."""

import errno
import socket
import struct
from typing import NamedTuple


class Machine(NamedTuple):
    audit_arch: int
    socket: int
    socketpair: int
    connect: int
    listen: int
    seccomp: int
    fallocate: int
    keyring_calls: tuple[int, ...]


MACHINES = {
    "x86_64": Machine(0xC000003E, 41, 53, 42, 50, 317, 285, (248, 249, 250)),
    "aarch64": Machine(0xC00000B7, 198, 199, 203, 201, 277, 47, (217, 218, 219)),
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
_UNSUPPORTED = _step(_RETURN, 0x00050000 | errno.EOPNOTSUPP)
_ASK_THE_WORKER = _step(_RETURN, 0x7FC00000)


def _when(value: int, steps: list[bytes]) -> list[bytes]:
    return [_step(_IF_EQUAL, value, skip_if_false=len(steps)), *steps]


def _allow_only(*values: int) -> list[bytes]:
    return [*(step for value in values for step in _when(value, [_ALLOW])), _DENY]


def watching(machine: Machine) -> bytes:
    """The calls that `sockets` answers. The other filter refuses other calling conventions."""
    asked = (step for call in (machine.connect, machine.listen) for step in _when(call, [_ASK_THE_WORKER]))
    return b"".join([_step(_LOAD, _CALL), *asked, _ALLOW])


def program(machine: Machine, *, watched: bool) -> bytes:
    """Unless its connections are `watched`, the only Unix sockets that a sandbox can make are pairs."""
    # A datagram socket, even one end of a pair, can send to any address without connecting.
    pair = [
        _step(_LOAD, _SECOND_ARGUMENT),
        _step(_AND, _SOCKET_TYPE_BITS),
        *_allow_only(socket.SOCK_STREAM, socket.SOCK_SEQPACKET),
    ]
    family = [
        _step(_LOAD, _FIRST_ARGUMENT),
        *(_when(socket.AF_UNIX, pair) if watched else ()),
        # These families are confined by the empty network namespace.
        *_allow_only(socket.AF_INET, socket.AF_INET6, _AF_NETLINK),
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
        # It could take a whole disk between two checks. Programs then write the bytes instead.
        *_when(machine.fallocate, [_UNSUPPORTED]),
        *(step for call in (_IO_URING_SETUP, *machine.keyring_calls) for step in _when(call, [_DENY])),
        _ALLOW,
    ]
    return b"".join(steps)
