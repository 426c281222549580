"""Finds a `script` line that sets up its shell for the lines after it, each of which gets a new shell."""

import re

from tree_sitter import Node

from tareas.rules import bash
from tareas.text import clip, quoted

_ENTERED = frozenset(
    {"program", "list", "redirected_statement", "compound_statement", "negated_command"}
    | {"if_statement", "elif_clause", "else_clause", "case_statement", "case_item"}
)
_DEFINITIONS = ("variable_assignment", "variable_assignments", "function_definition")
_COMMANDS = ("command", "declaration_command", "unset_command")
_SETS = re.compile(
    r"(\w+=\S*\s+)*((builtin|command)\s+)?\\?("
    r"(cd|pushd|source|\.|read|mapfile|readarray)(\s.*)?|exec|set\s+(?![-+]o$).+|shopt\s+-[su].+"
    # With only flags, these print.
    r"|(export|declare|typeset|readonly|unset|umask|ulimit|alias|trap)(\s+-\S+)*\s+[^-\s].*"
    r"""|eval\s+"?(\$\(|`).*|(conda|mamba|micromamba|pyenv)\s+activate\b.*|nvm\s+use\b.*)"""
)
_RESTORES = re.compile(r"""cd\s+(-|[./]+|"?\$OLDPWD"?)|set\s+\+.*|unset\s.*|trap\s+-\s.*""")
_IDLE = re.compile(r"(exit|return)\b.*|true|false|:|pwd|(echo|printf)\b([^$`*?]|\$PWD)*")
_NO_FILE = re.compile(r".*(/dev/null|>&\s*\d)")


def lost_setting(prompt: str, verify: str | None) -> str | None:
    """The first such fault, with the way out."""
    commands = [line[2:].strip() for line in prompt.split("\n") if line.startswith("$ ") and line[2:].strip()]
    for command in commands if verify else commands[:-1]:
        if setting := _unused_setting(command):
            setting = clip(setting, 100)
            return (
                f'each "$ " line gets a new shell, so {quoted(setting)} would not hold for the commands '
                f"after it. Join them on one line, as in {quoted(f'$ {setting} && COMMAND')}, or set the "
                "task's workdir or variables."
            )
    return None


def _unused_setting(command: str) -> str | None:
    """The last change to the shell, if no program runs after it."""
    unused, used_one, idle = None, False, False
    for node in bash.walk(bash.parse(command.encode()), lambda node: node.type in _ENTERED):
        if node.type in _ENTERED or not node.is_named or node.type == "comment":
            continue
        text = bash.text_of(node)
        if node.type.endswith("_redirect"):
            # `cd logs && echo done > status` does use the folder.
            if idle and not _NO_FILE.fullmatch(text):
                unused = None
        elif idle := bool(_IDLE.fullmatch(text) and node.type == "command"):
            continue
        elif node.type in _DEFINITIONS or (node.type in _COMMANDS and _SETS.fullmatch(text)):
            unused = unused if used_one and _RESTORES.fullmatch(text) else text
        elif unused and not _handles_a_failure(node):
            unused, used_one = None, True
    return unused


def _handles_a_failure(node: Node) -> bool:
    """As `mkdir` does in `cd logs || mkdir logs`."""
    while node.parent and node.parent.type in ("compound_statement", "redirected_statement"):
        node = node.parent
    return bool(node.prev_sibling and node.prev_sibling.type == "||")
