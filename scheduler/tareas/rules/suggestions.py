"""The narrowest rules that would cover a command, and the same command on another day."""

import re
import shlex
from collections.abc import Sequence

from tareas.rules import programs
from tareas.rules.matching import covering
from tareas.rules.plain_commands import NotPlainError, Part, parts_of
from tareas.rules.rule import read_rule
from tareas.rules.words import Word

_MOST = 10
# Dates, times, versions, hashes and long numbers.
_VARYING = re.compile(r"\d+(?:[-.:T_]\d+)+|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\d{4,}")


def suggest(command: str, held: Sequence[str]) -> list[str]:
    """For the parts that `held` does not cover. Empty unless the whole command would then pass."""
    try:
        parts = parts_of(command)
    except NotPlainError:
        return []
    rules: list[str] = []
    for part in parts:
        if covering([*held, *rules], [part]) == [None]:
            if (rule := _rule_for(part)) is None or len(rules) == _MOST:
                return []
            rules.append(rule)
    return rules


def _rule_for(part: Part) -> str | None:
    texts = [word.text for word in part]
    action = programs.action_in(texts)
    if action is None or programs.runs_others(texts):
        return None
    fixed = len(action.split())
    words = [_written(word, word.text) for word in part[:fixed]]
    for word in part[fixed:]:
        pattern = None if action in programs.READERS else _pattern_for(word)
        if pattern is None and action in programs.DESTROYERS:
            return None
        words.append(pattern or "*")
        if pattern is None:
            break
    try:
        rule = read_rule(" ".join(words))
    except ValueError:
        return None
    return rule.text if rule.covers(part) else None


def _pattern_for(word: Word) -> str | None:
    """None where the whole word will differ next time."""
    # A host's address is digits too, and must stay as it is.
    host = re.match(r"(?:\w+://[^/]*|\d+(?:\.\d+){3}(?::\d+)?)?", word.text)
    start = host.end() if host else 0
    first, *others = _VARYING.split(word.text[start:])
    pieces = [word.text[:start] + first, *others]
    if word.expands or " " in word.text or (others and not pieces[0]):
        return None
    return "*".join([_written(word, pieces[0]), *(piece and shlex.quote(piece) for piece in others)])


def _written(word: Word, text: str) -> str:
    return f"~{text[1:] and shlex.quote(text[1:])}" if word.from_home else shlex.quote(text)
