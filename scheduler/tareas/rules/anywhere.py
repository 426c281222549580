"""Finds a command that `always_ask` names, wherever it stands in the text.

Plain commands are read exactly. In any other text, and where a program runs others, a command may start at
any word, quoted or not. So this errs towards asking, yet a script or a variable can still hide a command.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from tareas.rules import programs
from tareas.rules.plain_commands import NotPlainError, parts_of
from tareas.rules.rule import Rule, read_rule, wildcard

# Past so many comparisons, the command asks.
_MOST_TRIES = 2000
_MOST_ARGUMENTS = 200
_REDIRECTION = re.compile(r"(?:(?<!\S)[0-9])?&?[<>]{1,3}&? ?[\w/.~-]*")
_SUBSTITUTION = re.compile(r"\$\([^()]*+\)|`[^`]*+`|\$\{[^{}]*+\}")


def first_named(rules: Sequence[str], command: str) -> str | None:
    by_program: dict[str, list[Rule]] = {}
    for rule in map(read_rule, rules):
        by_program.setdefault(programs.name_of(rule.words[0].text), []).append(rule)
    tries = 0
    for words, loosely in _commands(command) if rules else ():
        for start in range(len(words) if loosely else 1):
            for rule in by_program.get(programs.name_of(words[start]), ()):
                tries += 1
                if tries > _MOST_TRIES or _fits(rule, words[start + 1 : start + _MOST_ARGUMENTS], loosely):
                    return rule.text
    return None


def _commands(text: str) -> Iterator[tuple[list[str], bool]]:
    """Each command's words, and whether another command may start at any of them."""
    with suppress(NotPlainError):
        parts = [[word.text for word in part] for part in parts_of(text)]
        yield from ((words, False) for words in parts)
        if not any(programs.runs_others(w) and (w[0] != "git" or "foreach" in w) for w in parts):
            return
    text = _REDIRECTION.sub(" ", re.sub(r"['\"]|\\\n?", "", text))
    # Once as it is, and again with substitutions as single words, as in `git -C $(pwd) push`.
    for _ in range(3):
        yield from ((line.split(), True) for line in re.split(r"[;&|()`\n]", text))
        text, count = _SUBSTITUTION.subn("$_", text)
        if not count:
            return


def _fits(rule: Rule, arguments: list[str], loosely: bool) -> bool:
    """The rule's words come in order. Options may come first, and other words between."""
    left = list(rule.words[1:])
    for index, argument in enumerate(arguments):
        if not left:
            return rule.open_ended or loosely
        after_option = index and arguments[index - 1].startswith("-")
        is_first = len(left) == len(rule.words) - 1 and not left[0].text.startswith("-")
        if fnmatchcase(argument, wildcard(left[0])) or (
            is_first and argument[:1] == "$" and not after_option
        ):
            left.pop(0)
        elif is_first and not (argument.startswith("-") or after_option):
            return False
    return not left
