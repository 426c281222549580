"""Has the C library give large buffers back to the system as soon as they are freed.

By default glibc keeps up to 64 MB for each thread that has once handled a large output, which adds up to a
gigabyte in a worker.
"""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def release_large_buffers() -> None:
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 2**21)
        libc.mallopt(_TRIM_THRESHOLD, 2**22)
