"""Notices a command in a `script` prompt that would be reported as text and never run."""

import re
import shutil

_MISMARKED = re.compile(r"\s+\$\s+\S|\$[^\s\d]|\$[^\S ]")
_PATH = re.compile(r"(~|\.{0,2})/\S|#!|\S+\.(sh|py)(\s|$)")
_SHELL_SYNTAX = re.compile(r"\s(--?[a-zA-Z]|[~.]?/\S|\|\s|&&\s|>)|\$[({A-Z]")


def unmarked_command(prompt: str) -> str | None:
    """The first such line. Prose, as in a reminder, is what the other lines are for."""
    lines = prompt.splitlines()
    has_commands = any(line.startswith("$ ") for line in lines)
    for line in lines:
        if _MISMARKED.match(line) or (not has_commands and _looks_like_a_command(line.strip())):
            return line.strip()
    return None


def _looks_like_a_command(line: str) -> bool:
    if _PATH.match(line):
        return True
    program = re.match(r"[a-z_][\w.+-]{0,50}(?=\s|$)", line)
    return bool(program and (_SHELL_SYNTAX.search(line) or shutil.which(program[0])))
