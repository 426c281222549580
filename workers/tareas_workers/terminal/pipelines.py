"""Keeps `pipefail` from counting a stage that ended only because a later one stopped reading.

Bash has no such option, and `&&`, `if` and `set -e` act on a pipeline's status before any trap could
change it. So each stage but the last is wrapped in a subshell that corrects its own status.
"""

import re
import string
import sys
from collections.abc import Iterator
from itertools import pairwise

from tree_sitter import Node

from tareas.rules import bash
from tareas_workers.terminal.shell import QUESTION, STAGE_FAILED, WORKER_FD

BROKEN_PIPE = re.compile(rb"[Bb]roken pipe|\bEPIPE\b|terminated by signal 13\b")
# Every match holds one of these. Searching for the pattern is far slower, and holds up every thread.
_PARTS_OF_BROKEN_PIPE = (b"roken pipe", b"EPIPE", b"terminated by signal 13")

# On Linux the writing end of a pipe counts as readable once it has no reader.
_READER_LEFT = "read -t 0 <&1" if sys.platform == "linux" else ":"
_ASK = f'"$(printf {QUESTION.decode()} >&{WORKER_FD} && read -t 30 -n 1 <&{WORKER_FD} && echo "$REPLY")"'
_COMPLAINED = f'_tareas_after={_ASK} && [ "$_tareas_after" != "$_tareas_before" ]'
_STATUS = '"$_tareas_status"'
_AT_EXIT = (
    f"{{ _tareas_status=$?; [ {_STATUS} != 0 ] && {_READER_LEFT} && "
    f"{{ [ {_STATUS} = 141 ] || [ {_STATUS} = OWN_STATUS ] || "
    f"{{ {_COMPLAINED}; }}; }} && exit 0; "
    f"[ {_STATUS} -le 1 ] || (printf {STAGE_FAILED.decode()} >&{WORKER_FD}) || :; "
    f"exit {_STATUS}; }} 2>/dev/null"
)
# Spelled out at each stage, since a function that holds one can be exported to another shell.
# It ends by putting `$?` back, in a way that `set -e` lets pass.
_OPEN = (
    f"{{ {{ _tareas_status=$?; _tareas_before={_ASK} || :; trap '{_AT_EXIT}' EXIT; "
    f"{{ [ {_STATUS} = 0 ] || (exit {_STATUS}); }} && :; }} 2>/dev/null; ( "
).encode()
_CLOSE = {"|": b" ); } ", "|&": b" 2>&1 ); } "}
# The exit statuses of curl and Python after a broken pipe, even when they print no message.
_OWN_STATUSES = {rb"\bcurl\b": b"23", rb"\bpython|\.py\b": b"120"}

# A stage that uses any of these would behave differently in a subshell.
_OBSERVANT_STAGE = re.compile(rb"PIPESTATUS|\$\{?_\b|^(jobs|trap)\b")
_INHERITED_TRAP = re.compile(rb"\btrap\b.*\b(ERR|DEBUG)\b", re.DOTALL)
_TIME = re.compile(rb"(time\s+(-p\s+)?)?(!\s+)?")
_KEYWORDS = frozenset(b"{ } ! if then elif else fi for while until select do done case esac coproc".split())


def forgiving(command: str) -> str:
    """`command` with its stages wrapped, or as it is where its syntax is in any doubt."""
    source = command.encode()
    if b"|" not in source or _INHERITED_TRAP.search(source):
        return command
    root = bash.parse(source)
    if root.has_error or any(_misread(node, source) for node in _code_in(root, source)):
        return command
    insertions = []
    for pipe in _code_in(root, source):
        if pipe.type in _CLOSE and (start := _start_of_stage(pipe, source)) is not None:
            stage = source[start : pipe.start_byte]
            own = next((status for name, status in _OWN_STATUSES.items() if re.search(name, stage)), b"141")
            insertions += [(start, _OPEN.replace(b"OWN_STATUS", own)), (pipe.start_byte, _CLOSE[pipe.type])]
    pieces, position = [], 0
    for offset, text in sorted(insertions):
        pieces += [source[position:offset], text]
        position = offset
    return b"".join([*pieces, source[position:]]).decode()


class Complaints:
    """Notices programs, such as Python, that ignore SIGPIPE and exit with a message instead.

    A stage asks for `answer` before it starts, and again if it fails with its reader gone.
    """

    def __init__(self) -> None:
        self._count, self._fresh, self._unmatched = 0, False, b""

    def read(self, chunk: bytes) -> None:
        text = self._unmatched + chunk
        found = any(part in text for part in _PARTS_OF_BROKEN_PIPE) and BROKEN_PIPE.search(text) is not None
        self._fresh |= found
        self._unmatched = b"" if found else text[-32:]

    def answer(self) -> bytes:
        """A letter that changes whenever a program has complained of a broken pipe since the last answer."""
        self._count, self._fresh = self._count + self._fresh, False
        return string.ascii_letters[self._count % len(string.ascii_letters)].encode()


def _code_in(root: Node, source: bytes) -> Iterator[Node]:
    nodes = [root]
    while nodes:
        yield (node := nodes.pop())
        # Skip here-documents and arithmetic, where the parser can mistake a `|` for a pipe.
        if node.type != "heredoc_body" and not source.startswith((b"((", b"$(("), node.start_byte):
            nodes += node.children


def _misread(node: Node, source: bytes) -> bool:
    """The mistakes that the parser is known to make without reporting an error."""
    text = source[node.start_byte : node.end_byte]
    if node.type == "command_name":
        return text in _KEYWORDS
    if node.type == "command_substitution":
        # It joins neighbouring backticks, and bash 5.2 garbles what follows a here-document in here.
        return (text.startswith(b"`") and (text.count(b"`") > 2 or b"\\" in text)) or b"<<" in text.replace(
            b"<<<", b""
        )
    if node.type == "word":
        return text.startswith(b"\n")
    if node.type.endswith(("command", "file_redirect", "redirected_statement", "variable_assignments")):
        # After a long pipeline it can take the next line for more arguments.
        gaps = (source[left.end_byte : right.start_byte] for left, right in pairwise(node.children))
        return node.type != "test_command" and any(b"\n" in gap.replace(b"\\\n", b"") for gap in gaps)
    return False


def _start_of_stage(pipe: Node, source: bytes) -> int | None:
    """Where the stage that writes to `pipe` begins, if it is one to wrap."""
    if pipe.parent is None or pipe.parent.type != "pipeline":
        return None
    stage = pipe.prev_sibling
    if stage is None:
        # In `cat <<END | head`, the parser hangs the pipeline under the redirection.
        stage = pipe.parent.parent and pipe.parent.parent.parent
    # It also hangs a redirection on all that precedes it, where bash means only the last command.
    while stage is not None:
        if stage.type in ("list", "pipeline", "negated_command"):
            stage = stage.children[-1]
        elif stage.type == "redirected_statement" and (body := stage.child_by_field_name("body")):
            stage = body
        else:
            prefix = _TIME.match(source, stage.start_byte)
            start = prefix.end() if prefix else stage.start_byte
            text = source[start : pipe.start_byte]
            return start if text.strip() and not _OBSERVANT_STAGE.search(text) else None
    return None
