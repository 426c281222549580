"""Finds a command that `always_ask` names, wherever it stands in the text.

This errs towards asking. It is a guard against accidents: a script or an alias can still hide a command.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from tareas.rules import bash, programs
from tareas.rules.rule import Rule, read_rule, wildcard

_DEEPEST = 4
_LONGEST_PARSED = 100_000


def first_named(rules: Sequence[str], command: str) -> str | None:
    read = [read_rule(text) for text in rules]
    for words, wrapped in _commands(command, _DEEPEST) if read else ():
        for start in range(len(words) if wrapped else 1):
            program = programs.name_of(words[start])
            for rule in read:
                if programs.name_of(rule.words[0].text) == program and _fits(
                    rule, words[start + 1 :], wrapped
                ):
                    return rule.text
    return None


def _commands(text: str, depth: int) -> Iterator[tuple[list[str], bool]]:
    """Each command's words, and whether another command may start at any of them."""
    root = bash.parse(text.encode(errors="replace")) if depth and len(text) <= _LONGEST_PARSED else None
    if root is None or root.has_error:
        for line in re.split(r"[;&|()`\n]", re.sub(r"['\"]|\\\n?", "", text)):
            yield line.split(), True
        return
    inner, feeds_a_program = [], False
    for node in bash.walk(root):
        if node.type == "command" and (name := node.child_by_field_name("name")):
            arguments = node.children_by_field_name("argument")
            if node.parent and node.parent.type == "redirected_statement":
                # The parser gives a redirection every word that follows it.
                for redirect in node.parent.children_by_field_name("redirect"):
                    arguments += redirect.children_by_field_name("destination")[1:]
            words = [_unquoted(bash.text_of(each)) for each in (name, *arguments)]
            wraps = programs.runs_others(words) and (words[0] != "git" or "foreach" in words)
            yield words, wraps
            feeds_a_program |= wraps
            if wraps:
                inner += words[1:]
    for node in bash.walk(root):
        if node.type == "heredoc_body":
            body = bash.text_of(node)
            inner += [body] if feeds_a_program else body.split("`")[1::2]
        elif feeds_a_program and node.type in ("string", "raw_string"):
            # As in `echo "git push" | sh`.
            inner.append(_unquoted(bash.text_of(node)))
    for script in dict.fromkeys(inner):
        if script != text and re.search(r"[\s;&|(`]", script):
            yield from _commands(script, depth - 1)


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def _fits(rule: Rule, arguments: list[str], wrapped: bool) -> bool:
    """The rule's words come in order. Options may come first, and other words between."""
    left = list(rule.words[1:])
    for index, argument in enumerate(arguments):
        if not left:
            return rule.open_ended or wrapped
        if fnmatchcase(argument, wildcard(left[0])) or argument.startswith("$"):
            left.pop(0)
        elif len(left) == len(rule.words) - 1 and not left[0].text.startswith("-"):
            after_option = index and arguments[index - 1].startswith("-")
            if not (argument.startswith("-") or after_option):
                return False
    return not left
