"""Writes one file's change in git's patch format, and reads its lines back."""

import base64
import hashlib
import os
import re
import stat
import string
import zlib
from collections import Counter
from collections.abc import Iterator
from difflib import Match, SequenceMatcher

from tareas.changes.versions import SUBMODULE, Edit, Version

_NOT_PLAIN = re.compile(rb'[^!-~]|["\\]')
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# difflib takes minutes on a long file, so it gets only passages with up to so many pairs of lines.
_MOST_PAIRS = 40_000


def text_of(version: Version | None) -> str | None:
    """None for a file that is binary or too large."""
    if version is None:
        return ""
    if version.content is None or b"\0" in version.content:
        return None
    try:
        text = version.content.decode()
    except UnicodeDecodeError:
        return None
    return f"Subproject commit {text}\n" if version.mode == SUBMODULE else text


def patch_of(edit: Edit) -> str:
    """Both sides must have their content."""
    path, before, after = edit
    if before and after and stat.S_IFMT(before.mode) != stat.S_IFMT(after.mode):
        return patch_of(Edit(path, before, None)) + patch_of(Edit(path, None, after))
    old_name, new_name = _name(f"a/{path}"), _name(f"b/{path}")
    modes = ""
    if before and after and before.git_mode != after.git_mode:
        modes = f"old mode {before.git_mode:o}\nnew mode {after.git_mode:o}\n"
    elif only := None if before and after else before or after:
        modes = f"{'new' if after else 'deleted'} file mode {only.git_mode:o}\n"
    old, new = text_of(before), text_of(after)
    if before and after and before.content == after.content:
        body = ""
    elif old is None or new is None:
        body = f"index {_blob_id(before)}..{_blob_id(after)}\nGIT binary patch\n{_literal(after)}\n"
    elif body := "".join(_hunks(_LINE.findall(old), _LINE.findall(new))):
        body = f"--- {old_name if before else '/dev/null'}\n+++ {new_name if after else '/dev/null'}\n{body}"
    return f"diff --git {old_name} {new_name}\n{modes}{body}" if modes or body else ""


def lines_of(patch: str) -> Iterator[str]:
    """The hunks, without headers. A file's own lines all have a mark before them, so none can pose as one."""
    in_hunk = False
    for line in patch.split("\n")[:-1]:
        if in_hunk := line.startswith("@@") or (in_hunk and not line.startswith("diff")):
            yield line


def _name(path: str) -> str:
    plain = os.fsencode(path)
    escaped = _NOT_PLAIN.sub(lambda found: b" " if found[0] == b" " else b"\\%03o" % found[0][0], plain)
    return f'"{escaped.decode()}"' if _NOT_PLAIN.search(plain) else path


def _blob_id(version: Version | None) -> str:
    if version is None or version.content is None:
        return "0" * 40
    blob = b"blob %d\0%b" % (len(version.content), version.content)
    return hashlib.sha1(blob, usedforsecurity=False).hexdigest()


def _literal(version: Version | None) -> str:
    content = (version and version.content) or b""
    packed, lengths = zlib.compress(content), string.ascii_uppercase + string.ascii_lowercase
    rows = (packed[start : start + len(lengths)] for start in range(0, len(packed), len(lengths)))
    lines = (f"{lengths[len(row) - 1]}{base64.b85encode(row, pad=True).decode()}\n" for row in rows)
    return f"literal {len(content)}\n{''.join(lines)}"


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes():
        yield f"@@ -{_range(group[0][1], group[-1][2])} +{_range(group[0][3], group[-1][4])} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from _marked(" " if tag == "equal" else "-", old[old_start:old_end])
            if tag != "equal":
                yield from _marked("+", new[new_start:new_end])


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")


class _Matcher(SequenceMatcher[str]):
    """Cuts a long file apart at lines that each side has only once."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[Match] = []
        for block in sorted(block for block in self._matches() if block.size):
            if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == block[:2]:
                blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + block.size)
            else:
                blocks.append(block)
        return [*blocks, Match(len(self._old), len(self._new), 0)]

    def _matches(self) -> Iterator[Match]:
        passages = [(0, self._old, 0, self._new)]
        while passages:
            old_at, old, new_at, new = passages.pop()
            head = _in_common(old, new)
            tail = _in_common(old[head:][::-1], new[head:][::-1])
            yield Match(old_at, new_at, head)
            yield Match(old_at + len(old) - tail, new_at + len(new) - tail, tail)
            old, new = old[head : len(old) - tail], new[head : len(new) - tail]
            old_at, new_at = old_at + head, new_at + head
            if len(old) * len(new) <= _MOST_PAIRS:
                for a, b, size in SequenceMatcher(None, old, new).get_matching_blocks():
                    yield Match(old_at + a, new_at + b, size)
                continue
            in_old, in_new = Counter(old), Counter(new)
            if shared := [line for line in old if in_old[line] == in_new[line] == 1]:
                a, b = (side.index(shared[len(shared) // 2]) for side in (old, new))
                passages += [(old_at, old[:a], new_at, new[:b]), (old_at + a, old[a:], new_at + b, new[b:])]


def _in_common(old: list[str], new: list[str]) -> int:
    differing = (number for number, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
