"""Why a file cannot be written."""

import os
from pathlib import Path

# SQLite's write-ahead log grows to this size before it is reused.
NEARLY_FULL_BYTES = 4 * 1024**2


def obstacle(path: Path) -> str | None:
    try:
        disk = os.statvfs(path.parent)
    except OSError as error:
        return f"its folder {path.parent} cannot be used: {error.strerror}."
    if disk.f_flag & os.ST_RDONLY:
        return f"the disk that holds {path.parent} is read-only. Mount it for writing."
    for part in (path, Path(f"{path}-wal"), Path(f"{path}-shm"), path.parent):
        if os.access(part, os.F_OK) and not os.access(part, os.W_OK):
            return f"{part} is read-only for this user. Change its owner or its mode."
    free = disk.f_bavail * disk.f_frsize
    # A file system without a limit reports a total of zero.
    if disk.f_blocks and free < NEARLY_FULL_BYTES:
        state = "full" if free < 64 * 1024 else f"nearly full, with {free / 1024**2:.1f} MB left"
        return f"the disk that holds {path.parent} is {state}. Free some space."
    if disk.f_files and not disk.f_favail:
        return f"the disk that holds {path.parent} is full: it has no room for another file. Delete some."
    return None
