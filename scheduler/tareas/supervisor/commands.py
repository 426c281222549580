"""How each of Tareas's processes is started, and how a person reaches the same installation."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from tareas.config import Settings

_APPS = {"beat": "tareas_beat", "worker": "tareas_workers", "flower": "tareas_workers"}
# `python -m celery`, but with the app loaded first: Celery loads it with the current folder on the path,
# where any file named like a library would be run in that library's place.
_CELERY = "import runpy, {app}.celery; runpy.run_module('celery', run_name='__main__', alter_sys=True)"


def command(role: str) -> list[str]:
    python = [sys.executable, "-P"]
    if app := _APPS.get(role):
        return [*python, "-c", _CELERY.format(app=app), "--quiet", "-A", app, role]
    return [*python, "-m", "tareas", role]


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
