"""What people have written for a task's agent besides its prompt. Every engine with an agent passes it on."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from tareas.text.files import decoded
from tareas_workers.effects import skills
from tareas_workers.effects.commands import Commands
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.wrappers import defused, wrap
from tareas_workers.workspace.folder_files import UnreadableFileError

# For all of a folder's files together, in characters.
LONGEST = 32 * 1024
_LARGEST_FILE = 1024**2
_NAMES = ("AGENTS.md", "CLAUDE.md")
_FROM_OWNER = "Follow the owner's instructions for every task:"
_FROM_FOLDER = "Follow the folder's instructions. The task overrides them, and a later file an earlier one:"
_SKILLS = (
    "The owner chose these skills for the task. Before work that one covers, call load_skill and follow it:"
)


class Guidance(NamedTuple):
    text: str
    warnings: tuple[str, ...]
    """For the task's owner, about what was cut or left out."""


def gather(attempt: Attempt, commands: Commands) -> Guidance:
    """It reads the disk, so an engine calls it once in a run and journals the text."""
    own = (attempt.ctx.settings.agent.instructions or "").strip()
    parts = [_FROM_OWNER, wrap("owner_instructions", own)] if own else []
    files, warnings = _of_folder(commands) if attempt.options.workdir else ([], [])
    parts += [_FROM_FOLDER, *files] if files else []
    if found := skills.of_task(attempt, commands.workspace).values():
        parts += [_SKILLS, *(f"<skill>{defused(f'{s.name}: {s.description}')}</skill>" for s in found)]
    return Guidance(commands.mask("\n".join(parts)), tuple(warnings))


def _of_folder(commands: Commands) -> tuple[list[str], list[str]]:
    """From the top of the repository down. Room goes to the nearest file first."""
    workspace, room = commands.workspace, LONGEST
    choices = [[folder / name for name in _NAMES] for folder in _up_to_repository(workspace.real_folder)]
    every = [path for paths in choices for path in paths]
    blocks, warnings = [], []
    for path in filter(None, (next(filter(os.path.lexists, paths), None) for paths in choices)):
        try:
            content = workspace.read_unasked(path, _LARGEST_FILE + 1, also=every)
            if len(content) > _LARGEST_FILE:
                raise ValueError("It is larger than 1 MiB.")
            # Masked before the cut, which could go through a secret.
            whole = commands.mask(decoded(content)).strip()
        except (UnreadableFileError, ValueError) as error:
            warnings.append(f"The agent was not given {path}. {error}")
            continue
        text, room = whole[:room], max(room - len(whole), 0)
        if text != whole:
            warnings.append(f"{path} was cut, since a folder's instructions hold {LONGEST:,} characters.")
            text += "\n[The rest of this file is left out.]"
        if text:
            blocks.append(wrap("folder_instructions", text, file=defused(json.dumps(str(path))[1:-1])))
    return blocks[::-1], warnings


def _up_to_repository(folder: Path) -> list[Path]:
    """Outside a repository, only the folder itself."""
    way = [folder, *folder.parents]
    top = next((at for at, each in enumerate(way) if os.path.lexists(each / ".git")), 0)
    return way[: top + 1]
