"""Gives git in a sandbox the person's name, and none of their other settings."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from tareas_workers.errors import TerminalError
from tareas_workers.git_guard import config
from tareas_workers.git_guard.guard import environment_for_git
from tareas_workers.sandbox.links import passes_through

_KEYS = r"^(user\.(name|email)|core\.excludesfile)$"
# The repository's config is read-only, and `git switch -c fix origin/main` would fail to write to it.
_NO_UPSTREAMS = "[branch]\nautoSetupMerge = false\n"
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def copy_to(home: Path, folder: Path) -> None:
    """Also the files that they always ignore, or `git add -A` would commit those. `home` must be new."""
    env = environment_for_git(folder)
    settings: dict[str, str] = {}
    with suppress(TerminalError):
        # Asked in the folder, since the name can depend on it. A command could have set a repository's own.
        fields = config.git(["--null", "--show-scope", "--get-regexp", _KEYS], env, folder).split("\0")[:-1]
        for scope, entry in zip(fields[::2], fields[1::2], strict=True):
            key, _, value = entry.partition("\n")
            settings |= {key: value} if scope in ("system", "global") else {}
    (target := home / ".config/git").mkdir(parents=True)
    usual = f"{env.get('XDG_CONFIG_HOME') or '~/.config'}/git/ignore"
    ignored = Path(os.path.expanduser(settings.pop("core.excludesfile", usual)))  # noqa: PTH111
    with suppress(OSError):
        if not passes_through(ignored, folder):
            shutil.copyfile(ignored, target / "ignore")
    lines = [
        f'{key.removeprefix("user.")} = "{value.translate(_ESCAPES)}"\n' for key, value in settings.items()
    ]
    (target / "config").write_bytes(os.fsencode("".join([_NO_UPSTREAMS, "[user]\n", *lines])))
