"""Has the git in a view record what it does, since `git clean` leaves nothing else to tell it from `rm`."""

import json
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path

# The root of a sandbox may be read-only, and a command can empty its /tmp and its home.
_IN_SANDBOX = "/dev/git-trace"
_VARIABLE = "GIT_TRACE2_EVENT"
# About ten thousand git commands. A sparse file can be any size without counting towards `max_disk`.
_LARGEST = 64 * 1024**2
_EVENT = re.compile(rb'^\{"event":"(?:def_repo|cmd_name)","sid":.{,32768}', re.MULTILINE)


class GitTrace:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.mount = ("--bind", str(file), _IN_SANDBOX)
        self.in_sandbox, self.outside = {_VARIABLE: _IN_SANDBOX}, {_VARIABLE: str(file)}

    def has_cleaned(self, folder: Path) -> bool:
        """Whether `git clean` ran in that checkout, or in one that holds it."""
        return any(map(folder.is_relative_to, self._cleaned))

    @cached_property
    def _cleaned(self) -> set[Path]:
        if self.file.stat().st_size > _LARGEST:
            # To assume that git has cleaned everywhere only keeps files.
            return {Path("/")}
        tops, cleaning = dict[str, str](), set[str]()
        for line in _EVENT.finditer(self.file.read_bytes()):
            # A command can write anything here. The events of one git process share a `sid`.
            with suppress(ValueError, RecursionError):
                match json.loads(os.fsdecode(line[0])):
                    case {"event": "def_repo", "sid": str(process), "worktree": str(top)}:
                        tops.setdefault(process, top)
                    case {"event": "cmd_name", "sid": str(process), "name": "clean"}:
                        cleaning.add(process)
        return {Path(tops[process]) for process in cleaning & tops.keys()}
