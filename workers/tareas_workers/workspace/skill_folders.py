"""Where the skills that a task names are, on this host."""

import os
from pathlib import Path

from tareas.task.definition import Options
from tareas.task.fields import is_path
from tareas_workers.sandbox.links import passes_through

SKILL_FILE = "SKILL.md"
PLACES = (".agents/skills", ".claude/skills")


def find(entry: str, options: Options) -> Path | None:
    """Only a named workdir is searched. In its default folder, a run could leave orders for the next."""
    bases = filter(None, [options.workdir, "~"])
    written = [entry] if is_path(entry) else [f"{base}/{place}/{entry}" for base in bases for place in PLACES]
    folders = (Path(os.path.expanduser(path)) for path in written)  # noqa: PTH111
    return next((folder for folder in folders if os.path.lexists(folder / SKILL_FILE)), None)


def outside(options: Options, workdir: Path) -> list[Path]:
    """The real folders that a sandbox must be given. A command could have chosen any in its `workdir`."""
    found = filter(None, (find(entry, options) for entry in options.skills))
    return [folder.resolve() for folder in found if not passes_through(folder, workdir)]
