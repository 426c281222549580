"""Whether a precheck is made only of programs that look, so that running it again uses nothing up."""

import re

from tree_sitter import Node

from tareas.rules import bash
from tareas.rules.plain_commands import LONGEST_COMMAND
from tareas.rules.programs import READERS, action_in

_LOOKERS = READERS | {
    *("test", "true", "false", "exit", "printf", "date", "sleep", "free", "uptime", "pgrep", "pidof", "ss"),
    *("curl", "ping", "dig", "pg_isready", "docker inspect", "docker compose ps"),
    *("systemctl is-active", "systemctl is-failed"),
}
# With these, a program that looks sends something, or keeps a mark of how far it has read.
_ACTING_OPTIONS = {
    "curl": re.compile(r"-[a-zA-Z]*[XdFT]|--(request|data|json|form|upload-file|etag-save)"),
    "journalctl": re.compile("--cursor-file"),
}
_KEEPS_NOTHING = re.compile(r"[0-9]?<.*|[0-9]?>& ?[0-9]|[0-9&]?>>? ?/dev/null")


def only_looks(command: str) -> bool:
    """A guess from its programs' names, which never allows a command."""
    if len(command) > LONGEST_COMMAND:
        return False
    root = bash.parse(command.encode(errors="replace"))
    return not root.has_error and all(map(_looks, bash.walk(root)))


def _looks(node: Node) -> bool:
    if node.type == "file_redirect":
        return bool(_KEEPS_NOTHING.fullmatch(bash.text_of(node)))
    if node.type != "command":
        return True
    parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
    words = [bash.text_of(part) for part in parts]
    if not words or (action := action_in(words)) not in _LOOKERS:
        return False
    acting = _ACTING_OPTIONS.get(action or "")
    return not (acting and any(map(acting.match, words)))
