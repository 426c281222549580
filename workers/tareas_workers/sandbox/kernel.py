"""System calls that Python lacks, at least as conda and uv build it."""

import ctypes
import os

libc = ctypes.CDLL(None, use_errno=True)

_PIDFD_OPEN, _CLOSE_ON_EXEC = 434, 1


def open_process(pid: int) -> int:
    return call(_PIDFD_OPEN, pid, 0)


def file_in_memory() -> int:
    return result(libc.memfd_create(b"sandbox", _CLOSE_ON_EXEC))


def call(*arguments: int | bytes) -> int:
    return result(libc.syscall(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def result(value: int) -> int:
    if value < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return value
