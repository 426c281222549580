"""Finds the paths that a command named and that its sandbox hid."""

import os
import re
from pathlib import Path

from tareas_workers.sandbox.mounts import Mounts
from tareas_workers.sandbox.sandbox import Sandbox

_QUOTED = re.compile(r"""["']((?:/|\.\./)[^"'\n$*]{1,300})["']""")
_WORD = re.compile(r"""(?<![\w.:/~$}*)\]-])((?:~|\$HOME|\$\{HOME\}|\.\.)?/[^\s"'`:;,|&<>()\\]{1,300})""")
_FROM_A_WILDCARD = re.compile(r"/[^/]*[*?\[{$].*")
_HOME = re.compile(r"^(\$HOME|\$\{HOME\})")
_MOST_TRIED, _MOST_NAMED = 100, 5


def hidden_paths(text: str, sandbox: Sandbox, folder: Path) -> list[str]:
    words = list(dict.fromkeys([*_QUOTED.findall(text), *_WORD.findall(text)]))[:_MOST_TRIED]
    paths = [os.path.expanduser(_FROM_A_WILDCARD.sub("", _HOME.sub("~", word))) for word in words]  # noqa: PTH111
    # Normalised, since `folder / ".."` would count as a way through the folder.
    found = [*filter(os.path.exists, dict.fromkeys(os.path.normpath(folder / path) for path in paths))]
    mounts = Mounts(sandbox, folder) if found else None
    return [path for path in found if mounts and mounts.hides(Path(path))][:_MOST_NAMED]
