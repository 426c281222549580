"""The narrowest rules that would cover a command, and the same command on another day."""

import re
import shlex
from collections.abc import Sequence

from tareas.rules import programs
from tareas.rules.matching import covering, uncovered
from tareas.rules.plain_commands import PlainCommand
from tareas.rules.rule import read_rule
from tareas.rules.words import Word

_MOST = 10
_PIECES = re.compile(
    r"""
    # An address has digits too, and stays as it is: in a URL, after a user, as IPv4 or IPv6, or as a port.
    (?P<address>://[^/]*+ | ^[^/@]*+@[^/:]*+ | (?<![0-9])[0-9]++(?:\.[0-9]++){3}(?:[:/][0-9]++(?![-./]))?
        | ^(?=[^/]*?(?:::|(?::\w++){7}))[^/]*+ | (?<=[a-z]):[0-9]{2,5}(?=/|$))
    | (?P<hash>(?<![0-9A-Za-z])(?=[0-9]*+[a-f])(?=[a-f]*+[0-9])[0-9a-f]{7,64}+(?![0-9A-Za-z]))
    # Dates, times and versions, up to any hash that follows; and long numbers.
    | (?P<digits>[0-9]++(?:[-./:_T](?![0-9]*+[a-f][0-9a-f]*+\b(?<=[0-9a-f]{7}))[0-9]++)++ | [0-9]{4,}+)
    """,
    re.VERBOSE,
)


def suggest(command: str, held: Sequence[str], *, sandboxed: bool = False) -> list[str]:
    """For the parts that `held` does not cover. Empty unless the whole command would then pass.

    Arguments are left open only in the sandbox, since `grep *` reads any file and `git log *` writes one.
    """
    rules: list[str] = []
    for part in uncovered(held, command):
        if covering(rules, [part]) == [None]:
            if (rule := _rule_for(part, sandboxed)) is None or len(rules) == _MOST:
                return []
            rules.append(rule)
    return rules


def _rule_for(part: PlainCommand, sandboxed: bool) -> str | None:
    texts = [word.text for word in part]
    action = programs.action_in(texts)
    if action is None or programs.runs_others(texts):
        return None
    fixed = len(action.split())
    if sandboxed and action in programs.READERS and len(part) > fixed:
        words = [*(_written(word, word.text) for word in part[:fixed]), "*"]
    elif sandboxed and action == "git commit" and texts[2:3] in (["-m"], ["-am"]):
        words = [*map(shlex.quote, texts[:3]), "*"]
    else:
        words = [
            _written(word, word.text)
            if place < fixed or (action in programs.EXACT_NUMBERS and word.text.replace(":", "").isdigit())
            else _pattern_for(word)
            for place, word in enumerate(part)
        ]
    try:
        rule = read_rule(" ".join(words))
    except ValueError:
        return None
    return rule.text if rule.covers(part) else None


def _pattern_for(word: Word) -> str:
    texts, placeholders, end = [], [], 0
    for found in _PIECES.finditer(word.text):
        if not found["address"]:
            texts.append(word.text[end : found.start()])
            placeholders.append("<hash>" if found["hash"] else _shape_of(found[0]))
            end = found.end()
    first, *others = *texts, word.text[end:]
    start = _written(word, first) if first or not others else ""
    return start + "".join(
        p + (text and shlex.quote(text)) for p, text in zip(placeholders, others, strict=True)
    )


def _shape_of(digits: str) -> str:
    """A date or a time keeps its width, so that a day's folder never stands for the year's."""
    numbers = re.findall("[0-9]+", digits)
    if min(map(len, numbers)) < (2 if len(numbers) > 1 else 6):
        return re.sub("[0-9]+", "<number>", digits)
    return f"<{re.sub('[0-9]', '#', digits)}>"


def _written(word: Word, text: str) -> str:
    return f"~{text[1:] and shlex.quote(text[1:])}" if word.from_home else shlex.quote(text)
