"""Shows the view to a command that leaves the sandbox, once git's guard has looked at the view too."""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tareas_workers.errors import TerminalError
from tareas_workers.git_guard.config import refusal
from tareas_workers.workspace.view.view import View

_TIMEOUT_SECS = 120
_SSH_SETTINGS = "/etc/ssh/ssh_config.d"


def prefix_outside(mounts: tuple[str, ...], start: Path, store: Path) -> tuple[str, ...]:
    """Starts a command in `start`, with the whole host but for `mounts`. `store` is a folder of the run."""
    return _under((*mounts, *_ssh_settings(store)), start)


def _ssh_settings(store: Path) -> tuple[str, ...]:
    """In a user namespace, root's files seem to belong to a stranger, whose settings ssh refuses."""
    try:
        copy = shutil.copytree(_SSH_SETTINGS, store / "ssh", dirs_exist_ok=True)
    except OSError:
        return ()
    return "--ro-bind", str(copy), _SSH_SETTINGS


def environment_outside(view: View, env: Mapping[str, str]) -> dict[str, str]:
    """The guard reads files by their paths, so it runs in a process for which those show the view."""
    if any(Path(ours).resolve().is_relative_to(view.folder) for ours in (sys.prefix, __file__)):
        raise refusal(f'Tareas itself is installed in "{view.folder}"', "Install it elsewhere")
    asked = {"env": dict(env), "folders": [str(layer.lower) for layer in view.layers]}
    guard = [*_under(view.read_only_mounts, Path("/")), sys.executable, "-Pm", "tareas_workers.git_guard"]
    try:
        done = subprocess.run(
            guard, input=json.dumps(asked), capture_output=True, text=True, timeout=_TIMEOUT_SECS
        )
    except subprocess.TimeoutExpired:
        raise refusal(f"its folder took over {_TIMEOUT_SECS} seconds to check", "Try again") from None
    if done.returncode:
        raise TerminalError(done.stderr.strip())
    guarded: dict[str, str] = json.loads(done.stdout)
    return guarded


def _under(mounts: tuple[str, ...], start: Path) -> tuple[str, ...]:
    return shutil.which("bwrap") or "bwrap", "--dev-bind", "/", "/", *mounts, "--chdir", str(start), "--"
