"""A file before and after a run."""

import hashlib
import os
import stat
from pathlib import Path
from typing import NamedTuple

LARGEST_FILE = 5 * 1024**2
SUBMODULE = 0o160000


class Version(NamedTuple):
    # As `stat` or git gives it.
    mode: int
    size: int
    sha256: str
    # A link's target, or a submodule's commit. None past `LARGEST_FILE`.
    content: bytes | None

    @classmethod
    def of(cls, mode: int, content: bytes) -> "Version":
        kept = content if len(content) <= LARGEST_FILE else None
        return cls(mode, len(content), hashlib.sha256(content).hexdigest(), kept)

    @classmethod
    def read(cls, path: Path) -> "Version":
        """Never follows a link, and never waits on a pipe."""
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return cls.of(stat.S_IFLNK, os.readlink(os.fsencode(path)))  # noqa: PTH115
        if not stat.S_ISREG(mode):
            return cls.of(mode, b"")
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if len(content := file.read(LARGEST_FILE + 1)) <= LARGEST_FILE:
                return cls.of(mode, content)
            file.seek(0)
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            return cls(mode, file.tell(), sha256, None)

    @property
    def git_mode(self) -> int:
        """Of a file's permissions, git keeps only whether its owner may run it."""
        if not stat.S_ISREG(self.mode):
            return stat.S_IFMT(self.mode)
        return 0o100755 if self.mode & stat.S_IXUSR else 0o100644


class Edit(NamedTuple):
    # From the folder's top, with "/".
    path: str
    # None where there is no such file.
    before: Version | None
    after: Version | None
