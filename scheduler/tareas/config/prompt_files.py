"""`prompt_file`, which stands for `prompt` in a task's table."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from tareas.errors import InputError
from tareas.task.option_list import PROMPT_LIMIT
from tareas.text.files import read_text

KEY = "prompt_file"
# UTF-16 and Windows line ends make a file longer than its prompt.
_LARGEST_FILE = 4 * PROMPT_LIMIT


class PromptFile(NamedTuple):
    text: str = ""
    fault: str | None = None


def named_in(entries: object, base: Path) -> list[Path]:
    """`entries` are the tasks as they are written, unchecked."""
    tables = (entry for entry in entries if isinstance(entry, dict)) if isinstance(entries, list) else ()
    return list(dict.fromkeys(filter(None, (_path(table.get(KEY), base) for table in tables))))


def read_all(entries: object, base: Path) -> dict[Path, PromptFile]:
    return {path: _read(path) for path in named_in(entries, base)}


def put_prompt(values: dict[str, Any], base: Path, files: Mapping[Path, PromptFile]) -> list[str]:
    """Puts the file's text in the key's place, and gives any fault."""
    if KEY not in values:
        return []
    path = _path(values.pop(KEY), base)
    file = files[path] if path else PromptFile(fault="expected the path of a file.")
    if "prompt" in values:
        return ["set prompt or prompt_file, not both."]
    # With a fault there is still a prompt, or a second fault would say that it is missing.
    values["prompt"] = file.text or KEY
    return [f"{KEY}: {file.fault}"] if file.fault else []


def lies_in(folder: str | None, entry: Mapping[str, Any], base: Path) -> bool:
    """Whether the entry's prompt file, or a link on the way to it, is inside the folder."""
    if not (folder and (path := _path(entry.get(KEY), base))):
        return False
    inside = os.path.realpath(os.path.expanduser(folder))  # noqa: PTH111
    return any(Path(os.path.realpath(part)).is_relative_to(inside) for part in (path, *path.parents))


def _path(written: object, base: Path) -> Path | None:
    if not isinstance(written, str) or not written.strip() or "\0" in written:
        return None
    return base / os.path.expanduser(written.strip())  # noqa: PTH111


def _read(path: Path) -> PromptFile:
    # A pipe would hold up every process that reads the config.
    if os.path.exists(path) and not os.path.isfile(path):  # noqa: PTH110, PTH113
        return PromptFile(fault=f"{path} is not an ordinary file.")
    try:
        text = read_text(path, _LARGEST_FILE).rstrip("\n")
    except InputError as error:
        return PromptFile(fault=str(error))
    return PromptFile(text) if text.strip() else PromptFile(fault=f"{path} is empty.")
