"""Splits a command into the plain commands that it is made of, or says why it is more than that.

The parser is built for editors, and reads some text otherwise than bash does. So only listed kinds of node
pass, each word is read again by a strict pattern, and the text between words must be blank.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from tareas.rules import bash
from tareas.rules.words import Word, read_word

PlainCommand = tuple[Word, ...]

LONGEST_COMMAND = 20_000

_CONTAINERS = {
    "program",
    "list",
    "pipeline",
    "redirected_statement",
    "command",
    "command_name",
    "file_redirect",
}
_WORDS = {"word", "number", "raw_string", "string", "concatenation"}
_JOINERS = {"|", "&&", "||", ";"}
_REDIRECTS = {"file_descriptor", ">", ">>", ">&", "&>", "&>>", "<"}
_HARMLESS_REDIRECT = re.compile(r"2>& ?1|(?:[12&]?>>?|<) ?/dev/null")
_BLANK = re.compile(r"(?:[ \t\n]|(?<=[ \t])\\\n)*+")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
_UNPARSED = "text that does not parse"
_NAMES = {
    "command_substitution": "a substitution",
    "process_substitution": "a substitution",
    "arithmetic_expansion": "a substitution",
    "simple_expansion": "a variable",
    "expansion": "a variable",
    "variable_assignment": "an assignment",
    "variable_assignments": "an assignment",
    "declaration_command": "an assignment",
    "heredoc_redirect": "a here-document",
    "herestring_redirect": "a here-document",
    "subshell": "a subshell",
    "&": "a background job",
    "test_command": "a test in brackets",
    "ansi_c_string": "a $'...' string",
    "brace_expression": "a list in braces",
}


class NotPlainError(Exception):
    """Its text names what the command holds, as in "a variable"."""


@lru_cache(maxsize=256)
def parts_of(command: str) -> tuple[PlainCommand, ...]:
    if len(command) > LONGEST_COMMAND:
        raise NotPlainError(f"more than {LONGEST_COMMAND:,} characters")
    if _CONTROL.search(command):
        raise NotPlainError("a control character")
    groups: list[list[tuple[str, str, str]]] = [[]]
    for kind, gap, text in _tokens(command.encode()):
        if groups[-1] and (kind in _JOINERS or "\n" in gap.replace("\\\n", "")):
            groups.append([])
        if kind not in _JOINERS and kind != "comment":
            groups[-1].append((kind, gap, text))
    if parts := tuple(_part(group) for group in groups if group):
        return parts
    raise NotPlainError("no program")


def _tokens(source: bytes) -> Iterator[tuple[str, str, str]]:
    """Each token's kind, the blank before it, and its text."""
    root, end, last = bash.parse(source), 0, ";"
    if root.has_error:
        raise NotPlainError(_UNPARSED)
    for node in bash.walk(root, lambda node: node.type in _CONTAINERS):
        if (kind := node.type) in _CONTAINERS:
            continue
        text, gap = bash.text_of(node), source[end : node.start_byte].decode(errors="replace")
        known = read_word(text) if kind in _WORDS else kind in {"comment", *_JOINERS, *_REDIRECTS}
        if not known:
            named = (_NAMES[inner.type] for inner in bash.walk(node) if inner.type in _NAMES)
            raise NotPlainError(next(named, "shell syntax that rules do not cover"))
        glued = not gap and last not in _JOINERS
        if not _BLANK.fullmatch(gap) or (kind == "comment" and (glued or "\n" in text)):
            raise NotPlainError(_UNPARSED)
        yield kind, gap, text
        end, last = node.end_byte, kind
    if not _BLANK.fullmatch(source[end:].decode(errors="replace")):
        raise NotPlainError(_UNPARSED)


def _part(tokens: list[tuple[str, str, str]]) -> PlainCommand:
    words: list[Word] = []
    redirect, closed = "", False
    for index, (kind, gap, text) in enumerate(tokens):
        if redirect or kind in _REDIRECTS:
            # `{name}>file` sets a variable, and `3>file` is no argument.
            if not (redirect or gap) and words and re.search(r"[0-9}]$", words[-1].bare):
                raise NotPlainError("a redirection")
            redirect += f" {text}" if redirect and gap else text
            if kind in _WORDS:
                if not _HARMLESS_REDIRECT.fullmatch(redirect):
                    raise NotPlainError("a redirection")
                # Where /bin/sh stands in for bash, `&>` ends the command and what follows is another.
                redirect, closed = "", closed or redirect.startswith("&")
        elif closed or (index and not gap) or not (word := read_word(text)):
            raise NotPlainError(_UNPARSED)
        elif word.has_brace_list:
            raise NotPlainError("a list in braces")
        else:
            words.append(word)
    if redirect or not words:
        raise NotPlainError("a redirection")
    if _names_a_variable(words):
        raise NotPlainError("a variable")
    return tuple(words)


def _names_a_variable(words: list[Word]) -> bool:
    """`printf -v PATH` assigns, and `test -v 'a[$(id)]'` substitutes."""
    read = {"printf": words[1:2], "test": words[1:]}.get(words[0].text, [])
    return any(word.text.startswith("-v") or word.expands for word in read)
