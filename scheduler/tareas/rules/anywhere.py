"""Finds a command that `always_ask` names, wherever it stands in the text.

A command may start at any word, except among the arguments of git and of programs that only read. In text
that is more than plain commands, and where a program runs others, it may also start inside quotes. So this
errs towards asking, yet a script or a variable can still hide a command.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from tareas.rules import programs
from tareas.rules.arguments import Arguments, patterns_in
from tareas.rules.plain_commands import NotPlainError, parts_of
from tareas.rules.rule import read_rule

# Past so many comparisons of words, the command asks.
_MOST_COMPARISONS = 50_000
_OTHER_NAMES = {"docker-compose": "docker compose", "apt-get": "apt"}
_REDIRECTION = re.compile(r"(?:(?<!\S)[0-9])?&?[<>]{1,3}&? ?[\w/.~-]*")
_SUBSTITUTION = re.compile(r"\$\([^()]*+\)|`[^`]*+`|\$\{[^{}]*+\}")


def first_named(rules: Sequence[str], command: str) -> str | None:
    by_program: dict[str, list[tuple[str, list[str]]]] = {}
    for rule in map(read_rule, rules):
        # "git push, rm" is meant as two rules.
        for named in filter(None, map(str.split, " ".join(word.text for word in rule.words).split(","))):
            program, *implied = _program_of(named[0])
            by_program.setdefault(program, []).append((rule.text, patterns_in([*implied, *named[1:]])))
    comparisons = 0
    for words, loosely in _commands(command) if rules else ():
        for start in range(len(words) if loosely else 1):
            program, *implied = _program_of(words[start])
            if not (candidates := by_program.get(program)):
                continue
            comparisons += (len(words) - start) * sum(len(patterns) + 1 for _, patterns in candidates)
            if comparisons > _MOST_COMPARISONS:
                return candidates[0][0]
            arguments = Arguments(program, [*implied, *words[start + 1 :]])
            for text, patterns in candidates:
                if arguments.include(patterns):
                    return text
    return None


def _program_of(word: str) -> list[str]:
    name = programs.name_of(word.lower())
    return _OTHER_NAMES.get(name, name).split() or [name]


def _commands(text: str) -> Iterator[tuple[list[str], bool]]:
    """Each command's words, and whether another command may start at any of them."""
    with suppress(NotPlainError):
        parts = [[word.text for word in part] for part in parts_of(text)]
        for words in parts:
            yield words, not (_is_git(words) or programs.action_in(words) in programs.READERS)
        if not any(map(_runs_others, parts)):
            return
    text = _REDIRECTION.sub(" ", re.sub(r"['\"]|\\\n?", "", text))
    # Once as it is, and again with substitutions as single words, as in `git -C $(pwd) push`.
    for _ in range(3):
        yield from ((line.split(), True) for line in re.split(r"[;&|()`\n]", text))
        text, count = _SUBSTITUTION.subn("$_", text)
        if not count:
            return


def _is_git(words: list[str]) -> bool:
    return programs.name_of(words[0]) == "git"


def _runs_others(words: list[str]) -> bool:
    if _is_git(words) and programs.action_in(words) is None:
        # Its subcommand stands behind options, as in `git -C app commit`.
        return any(programs.runs_others(["git", word]) for word in words[1:] if word.isalpha())
    return programs.runs_others(words)
