"""The engine that needs no model: lines that start with "$ " are run, and the others are reported."""

import re
import shutil

from tareas.task.engines import Traits
from tareas.task.lost_settings import lost_setting
from tareas.text import quoted

MODEL = "script"
_MISMARKED = re.compile(r"\s+\$\s+\S|\$[^\s\d]|\$[^\S ]")
_PATH = re.compile(r"(~|\.{0,2})/\S|#!|\S+\.(sh|py)(\s|$)")
_SHELL_SYNTAX = re.compile(r"\s(--?[a-zA-Z]|[~.]?/\S|\|\s|&&\s|>)|\$[({A-Z]")


def task_for(command: str) -> dict[str, str]:
    return {"model": MODEL, "prompt": f"$ {command}"}


def _unmarked_command(prompt: str) -> list[str]:
    """Warns of the first command that would never run. The other lines are for prose, as in a reminder."""
    lines = prompt.splitlines()
    has_commands = any(line.startswith("$ ") for line in lines)
    for line in lines:
        if _MISMARKED.match(line) or (not has_commands and _looks_like_a_command(line.strip())):
            return [
                f'The script model runs only lines that start with "$ ", so {quoted(line.strip())} will be '
                'reported as text. To run it, put "$ " in front.'
            ]
    return []


def _looks_like_a_command(line: str) -> bool:
    if _PATH.match(line):
        return True
    program = re.match(r"[a-z_][\w.+-]{0,50}(?=\s|$)", line)
    return bool(program and (_SHELL_SYNTAX.search(line) or shutil.which(program[0])))


TRAITS = Traits(
    module="script",
    models=MODEL,
    has_agent=False,
    calls_model=False,
    takes_replies=False,
    writes_markdown=False,
    aside="  (built in: runs the prompt's `$ ` lines, no AI)",
    fault_in=lost_setting,
    warnings_about=_unmarked_command,
)
