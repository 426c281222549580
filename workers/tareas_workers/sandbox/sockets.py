"""Lets a sandbox's processes reach each other's Unix sockets, and no others.

A socket file in a mounted folder leads to its server whatever the namespace, and can appear at any time. So
the kernel hands each `listen` and `connect` to the worker. It notes the files that the sandbox listens on,
and makes each connection itself, since a command could change an address after it had been checked.
"""

import ctypes
import errno
import fcntl
import os
import re
import select
import socket
import struct
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from ipaddress import ip_address
from pathlib import Path

from tareas_workers.sandbox import kernel, seccomp

_PRCTL_NO_NEW_PRIVS, _SET_FILTER = 38, 1
# The second, from Linux 5.19, keeps a signal from repeating a call that the worker has already made.
_NEW_LISTENER, _WAIT_KILLABLE = 1 << 3, 1 << 5
_RECEIVE, _SEND, _STILL_WAITS, _GO_ON = 0xC0502100, 0xC0182101, 0x40082102, 1
_OPENAT2, _PIDFD_GETFD, _RESOLVE_IN_ROOT = 437, 438, 0x10
_OPEN_SOCKET_FILE = 0x89E0
# struct seccomp_notif: its id, the thread, the call and the call's first three arguments.
_REQUEST = struct.Struct("=QI4xi12xi4xQi28x")
_UNIX = struct.pack("=H", socket.AF_UNIX)
_ADDRESS_BYTES = {socket.AF_INET: slice(4, 8), socket.AF_INET6: slice(8, 24)}
_LONGEST_ADDRESS = 128
_MOST_FILES, _MOST_AT_ONCE = 128, 32


@cache
def can_be_watched() -> bool:
    """Not before Linux 5.19, nor in a container that watches system calls itself."""
    with ThreadPoolExecutor(1) as thread, suppress(OSError):
        os.close(thread.submit(_filter_this_thread).result())
        return True
    return False


@dataclass
class Loopback:
    """The TCP ports that a sandbox listened on, and those of loopback that it dialled."""

    served: set[int] = field(default_factory=set)
    dialled: set[int] = field(default_factory=set)


def start_watched(start: Callable[[], subprocess.Popen[bytes]], ports: Loopback) -> subprocess.Popen[bytes]:
    """A filter cannot be taken off, so the process is started from a thread of its own."""
    listener: Future[int] = Future()
    started: Future[subprocess.Popen[bytes]] = Future()

    def be_its_parent() -> None:
        try:
            listener.set_result(_filter_this_thread())
            started.set_result(process := start())
        except Exception as error:
            (started if listener.done() else listener).set_exception(error)
            return
        # Bubblewrap ends when the thread that started it does.
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)

    threading.Thread(target=be_its_parent, name="sandbox", daemon=True).start()
    threading.Thread(target=_Watcher(listener.result(), ports).serve, name="sockets", daemon=True).start()
    return started.result()


class _Watcher:
    def __init__(self, listener: int, ports: Loopback) -> None:
        self._ports = ports
        self._listener, self._listen = listener, seccomp.MACHINES[os.uname().machine].listen
        # Held open, so that no file of a server outside can be given the same inode.
        self._own_files: list[int] = []
        self._lock = threading.Lock()

    def serve(self) -> None:
        """Until no process is left that has the filter."""
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        try:
            with ThreadPoolExecutor(_MOST_AT_ONCE, "sockets") as threads:
                while waiting.poll()[0][1] & select.POLLIN:
                    request = bytearray(_REQUEST.size)
                    with suppress(OSError):
                        fcntl.ioctl(self._listener, _RECEIVE, request)
                        threads.submit(self._answer, *_REQUEST.unpack(request))
        finally:
            for fd in (self._listener, *self._own_files):
                os.close(fd)

    def _answer(self, request: int, thread: int, call: int, fd: int, pointer: int, length: int) -> None:
        failure = 0
        try:
            with ExitStack() as stack:
                theirs = _copy_of(stack, thread, fd)
                # Otherwise the thread's id could have passed to a stranger.
                fcntl.ioctl(self._listener, _STILL_WAITS, struct.pack("=Q", request))
                if call == self._listen:
                    self._note(theirs)
                else:
                    address = self._checked(stack, thread, _read(stack, thread, pointer, length))
                    if port := _loopback_port(theirs, address):
                        self._ports.dialled.add(port)
                    kernel.result(kernel.libc.connect(theirs, address, len(address)))
        except Exception as error:
            failure = getattr(error, "errno", None) or errno.EINVAL
        answer = (0, _GO_ON) if call == self._listen else (-failure, 0)
        with suppress(OSError):
            fcntl.ioctl(self._listener, _SEND, struct.pack("=QqiI", request, 0, *answer))

    def _note(self, server: int) -> None:
        """Raises OSError for a socket with neither a port nor a file."""
        with _borrowed(server) as listening:
            if listening.family in _ADDRESS_BYTES:
                self._ports.served.add(listening.getsockname()[1])
                return
        file = fcntl.ioctl(server, _OPEN_SOCKET_FILE)
        with self._lock:
            self._own_files.append(file)
            if len(self._own_files) > _MOST_FILES:
                # The oldest, and before it any that has been removed.
                self._own_files.sort(key=lambda fd: os.fstat(fd).st_nlink > 0)
                os.close(self._own_files.pop(0))

    def _checked(self, stack: ExitStack, thread: int, address: bytes) -> bytes:
        path = address[2:].partition(b"\0")[0]
        if not address.startswith(_UNIX) or not path:
            # Every other kind of address is looked up in the sandbox's own network.
            return address
        whole = os.fsencode(Path(f"/proc/{thread}/cwd").readlink() / os.fsdecode(path))
        root = _closing(stack, os.open(f"/proc/{thread}/root", os.O_PATH))
        how = struct.pack("=QQQ", os.O_PATH | os.O_CLOEXEC, 0, _RESOLVE_IN_ROOT)
        file = _closing(stack, kernel.call(_OPENAT2, root, whole, how, len(how)))
        with self._lock:
            if not any(os.path.sameopenfile(file, own) for own in self._own_files):
                raise OSError(errno.ECONNREFUSED, "no server of the sandbox listens there")
        return _UNIX + f"/proc/self/fd/{file}\0".encode()


def _loopback_port(client: int, address: bytes) -> int | None:
    with _borrowed(client) as dialling:
        if dialling.type == socket.SOCK_STREAM and (part := _ADDRESS_BYTES.get(dialling.family)):
            with suppress(ValueError):
                return int.from_bytes(address[2:4]) if ip_address(address[part]).is_loopback else None
    return None


def _borrowed(fd: int) -> socket.socket:
    return socket.socket(fileno=os.dup(fd))


def _filter_this_thread() -> int:
    machine = seccomp.MACHINES[os.uname().machine]
    rules = ctypes.create_string_buffer(steps := seccomp.watching(machine))
    program = struct.pack("HP", len(steps) // 8, ctypes.addressof(rules))
    kernel.result(kernel.libc.prctl(_PRCTL_NO_NEW_PRIVS, *map(ctypes.c_long, (1, 0, 0, 0))))
    return kernel.call(machine.seccomp, _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, program)


def _copy_of(stack: ExitStack, thread: int, fd: int) -> int:
    (process,) = re.findall(rb"\nTgid:\s+(\d+)", Path(f"/proc/{thread}/status").read_bytes())
    return _closing(
        stack, kernel.call(_PIDFD_GETFD, _closing(stack, kernel.open_process(int(process))), fd, 0)
    )


def _read(stack: ExitStack, thread: int, pointer: int, length: int) -> bytes:
    if not 0 <= length <= _LONGEST_ADDRESS:
        raise OSError(errno.EINVAL, "that is no address")
    return os.pread(_closing(stack, os.open(f"/proc/{thread}/mem", os.O_RDONLY)), length, pointer)


def _closing(stack: ExitStack, fd: int) -> int:
    stack.callback(os.close, fd)
    return fd
