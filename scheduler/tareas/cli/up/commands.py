"""How each of Tareas's processes is started, and how a person reaches the same installation."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from tareas.config import Settings

_MODULES = {
    "beat": ("celery", "--quiet", "-A", "tareas_beat", "beat"),
    "worker": ("celery", "--quiet", "-A", "tareas_workers", "worker"),
    "flower": ("celery", "--quiet", "-A", "tareas_workers", "flower"),
    "web": ("tareas", "web"),
}


def command(role: str) -> list[str]:
    # -P keeps Python from importing whatever lies in the current folder.
    return [sys.executable, "-P", "-m", *_MODULES[role]]


def environment(settings: Settings) -> dict[str, str]:
    config = {"TAREAS_CONFIG": str(settings.config_path)} if settings.config_digest else {}
    return {**os.environ, "TAREAS_HOME": str(settings.home), **config}


def as_typed(settings: Settings, cleared: list[str]) -> str:
    """What to type for `tareas` in another terminal. `cleared` names variables that must not apply."""
    words = [f"{name}=" for name in cleared]
    if os.environ.get("TAREAS_HOME"):
        words.append(f"TAREAS_HOME={shlex.quote(str(settings.home))}")
    words += _program()
    if settings.config_path != settings.home / "config.toml":
        words += ["--config", _short(settings.config_path)]
    return " ".join(words)


def _program() -> list[str]:
    ours, on_path = Path(sys.executable).with_name("tareas"), shutil.which("tareas")
    if on_path and Path(on_path).resolve() in (ours.resolve(), Path(sys.argv[0]).resolve()):
        return ["tareas"]
    if not ours.exists():
        return [shlex.quote(sys.executable), "-m", "tareas"]
    return ["./tareas" if (path := _short(ours)) == "tareas" else path]


def _short(path: Path) -> str:
    return shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))
