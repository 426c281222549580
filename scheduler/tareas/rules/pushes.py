"""Finds `git push` in a command. Only a push that stands alone has commits that a request can show."""

import re
from typing import NamedTuple

from tareas.rules.plain_commands import NotPlainError, PlainCommand, parts_of
from tareas.rules.programs import name_of
from tareas.rules.words import Word

_MENTION = re.compile(r"\bgit(?:\s++-[Cc]\s++\S++|\s++--\S++){0,8}+\s++push\b")
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")


class LonePush(NamedTuple):
    folders: tuple[Word, ...]
    """Those of `cd` and of `git -C`, in order."""
    words: PlainCommand
    """From `git push` on, as a rule would name it."""


def lone_push(command: str) -> LonePush | None:
    """The command, if it does nothing but change folder and push."""
    *before, words = _parts(command) or [()]
    if not words or words[0].text != "git" or any(len(cd) != 2 or cd[0].text != "cd" for cd in before):
        return None
    folders, rest = [cd[1] for cd in before], words[1:]
    while len(rest) > 2 and rest[0].text == "-C":
        folders, rest = [*folders, rest[1]], rest[2:]
    if not rest or rest[0].text != "push" or any(word.expands for word in (*folders, *rest)):
        return None
    return LonePush(tuple(folders), (words[0], *rest))


def has_a_push(command: str) -> bool:
    """Whether one of its plain commands is a push."""
    return any(name_of(part[0].text) == "git" and _subcommand(part) == "push" for part in _parts(command))


def mentions_a_push(command: str) -> bool:
    """Also in text that is more than plain commands, so it can be wrong both ways."""
    return _MENTION.search(command) is not None


def _parts(command: str) -> tuple[PlainCommand, ...]:
    try:
        return parts_of(command) if "git" in command else ()
    except NotPlainError:
        return ()


def _subcommand(part: PlainCommand) -> str | None:
    words = (word.text for word in part[1:])
    for word in words:
        if word in _GIT_OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return None
