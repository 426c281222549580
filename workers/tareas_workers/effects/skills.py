"""Reads a task's skills, in the Agent Skills format."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from tareas.task.fields import is_path
from tareas.text import clip, one_line, quoted
from tareas.text.files import decoded
from tareas_workers.runs.attempt import Attempt
from tareas_workers.runs.early_exits import failed
from tareas_workers.workspace import skill_folders
from tareas_workers.workspace.folder_files import UnreadableFileError
from tareas_workers.workspace.skill_folders import PLACES, SKILL_FILE
from tareas_workers.workspace.workspace import Workspace

LARGEST_FILE = 100 * 1024
_LONGEST_HEADER = 16 * 1024
_LONGEST_NAME, _LONGEST_DESCRIPTION = 64, 1024
_PARTS = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# "description: Use when: ..." is not YAML, but other agents take it, so published skills have it.
_UNQUOTED_COLON = re.compile(r"^([\w-]+: )[ ]*+([^\"'>|\[{\n].*: .*)$(?!\n[ \t]+\S)", re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path
    body: str


def of_task(attempt: Attempt, workspace: Workspace) -> dict[str, Skill]:
    """By name. A skill that is missing or faulty fails the run."""
    found: dict[str, Skill] = {}
    for entry in attempt.options.skills:
        if (folder := skill_folders.find(entry, attempt.options)) is None:
            by_name = f"It is not in {' or '.join(PLACES)} of the workdir or the home."
            where = f"That folder has no {SKILL_FILE}." if is_path(entry) else by_name
            raise failed(f"The skill {quoted(entry)} is missing on its worker {attempt.run.worker}. {where}")
        try:
            skill = _parse(workspace.read_unasked(folder / SKILL_FILE, LARGEST_FILE + 1), folder)
        except (UnreadableFileError, ValueError) as error:
            raise failed(
                f"The skill {quoted(entry)} cannot be used. {folder / SKILL_FILE}: {error}"
            ) from None
        if (first := found.setdefault(skill.name, skill)).folder != skill.folder:
            raise failed(f"The skills {first.folder} and {skill.folder} are both named {quoted(skill.name)}.")
    return found


def _parse(content: bytes, folder: Path) -> Skill:
    # It is loaded only by workers that meet a skill.
    import yaml

    if len(content) > LARGEST_FILE:
        raise ValueError(f"It is larger than {LARGEST_FILE // 1024} KiB. Move details to files beside it.")
    parts = _PARTS.match(decoded(content))
    if parts is None:
        raise ValueError("It must begin with a name and a description, between two lines of ---.")
    if len(parts[1]) > _LONGEST_HEADER:
        raise ValueError(f"Its header is longer than {_LONGEST_HEADER // 1024} KiB.")
    written = _UNQUOTED_COLON.sub(lambda line: line[1] + json.dumps(line[2], ensure_ascii=False), parts[1])
    try:
        # This loader makes only text, lists and tables. The line break makes its line numbers the file's.
        header = yaml.load(f"\n{written}", yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).replace('in "<unicode string>",', "at").split())
        raise ValueError(f"Its header is not valid YAML: {clip(one_line(cause), 300)}") from None
    name = _field(header, "name") or folder.name
    if not (description := _field(header, "description")):
        raise ValueError("Its header needs a description, which tells the agent when to use it.")
    if len(name) > _LONGEST_NAME:
        raise ValueError(f"Its name is longer than {_LONGEST_NAME} characters.")
    return Skill(name, clip(description, _LONGEST_DESCRIPTION), folder.resolve(), parts[2].strip())


def _field(header: object, key: str) -> str:
    value = header.get(key) if isinstance(header, dict) else None
    return " ".join(value.split()) if isinstance(value, str) else ""
