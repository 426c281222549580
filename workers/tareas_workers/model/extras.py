"""The command that installs a provider's library. It never asks an index for Tareas, which is in none."""

import json
import shlex
import sys
import tomllib
from contextlib import suppress
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tareas_workers.model.access import EXTRAS


def install_command(provider: str) -> str | None:
    """For the Python that this worker runs on, which is seldom the one on the user's PATH."""
    if (extra := provider.partition("-")[0]) not in EXTRAS:
        return None
    prefix, library = Path(sys.prefix), f"pydantic-ai-slim[{extra}]"
    if requirement := _as_uv_tool(prefix, extra):
        return shlex.join(["uv", "tool", "install", requirement])
    if (prefix / "pipx_metadata.json").exists():
        return shlex.join(["pipx", "runpip", prefix.name, "install", library])
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", library])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, library])


def _as_uv_tool(prefix: Path, extra: str) -> str | None:
    """An upgrade drops what uv's receipt does not list, so the tool is installed again from its source."""
    with suppress(OSError, ValueError, KeyError):
        [asked] = tomllib.loads((prefix / "uv-receipt.toml").read_text("utf-8"))["tool"]["requirements"]
        installed, *_ = distributions(name="tareas")
        origin = json.loads(installed.read_text("direct_url.json") or "")
        source = origin["url"]
        if git := origin.get("vcs_info"):
            source = "@".join(filter(None, [f"git+{source}", git.get("requested_revision")]))
        elif source.startswith("file:") and not Path(unquote(urlsplit(source).path)).exists():
            return None
        return f"tareas[{','.join(sorted({*asked.get('extras', ()), extra}))}] @ {source}"
    return None
