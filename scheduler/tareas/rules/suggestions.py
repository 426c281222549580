"""The narrowest rules that would cover a command, and the same command on another day."""

import re
import shlex
from collections.abc import Sequence

from tareas.rules import programs
from tareas.rules.matching import covering, uncovered
from tareas.rules.plain_commands import Part
from tareas.rules.rule import read_rule
from tareas.rules.words import Word

_MOST = 10
# Dates, times, versions, hashes and long numbers.
_VARYING = re.compile(r"\d+(?:[-.:T_]\d+)+|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\d{4,}")


def suggest(command: str, held: Sequence[str]) -> list[str]:
    """For the parts that `held` does not cover. Empty unless the whole command would then pass."""
    rules: list[str] = []
    for part in uncovered(held, command):
        if covering(rules, [part]) == [None]:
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
    if action in programs.READERS and len(part) > fixed:
        words = [*(_written(word, word.text) for word in part[:fixed]), "*"]
    elif action == "git commit" and texts[2:3] in (["-m"], ["-am"]):
        words = [*map(shlex.quote, texts[:3]), "*"]
    else:
        words = [*(_written(word, word.text) for word in part[:fixed]), *map(_pattern_for, part[fixed:])]
    try:
        rule = read_rule(" ".join(words))
    except ValueError:
        return None
    return rule.text if rule.covers(part) else None


def _pattern_for(word: Word) -> str:
    """It never starts with `*`, which would let an option stand in its place."""
    # A host's address is digits too, and must stay as it is. So must the century of a date that comes first.
    kept = re.match(r"\w+://[^/]*|\d+(?:\.\d+){3}(?::\d+)?|20(?=\d\d-?\d\d)", word.text)
    start = kept.end() if kept else 0
    if not kept and _VARYING.match(word.text):
        return shlex.quote(word.text)
    first, *others = _VARYING.split(word.text[start:])
    return "*".join(
        [_written(word, word.text[:start] + first), *(piece and shlex.quote(piece) for piece in others)]
    )


def _written(word: Word, text: str) -> str:
    return f"~{text[1:] and shlex.quote(text[1:])}" if word.from_home else shlex.quote(text)
