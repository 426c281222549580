"""Whether rules cover a whole command."""

from collections.abc import Iterable
from typing import NamedTuple

from tareas.rules.plain_commands import NotPlainError, PlainCommand, parts_of
from tareas.rules.rule import read_rule
from tareas.text import quoted


class Match(NamedTuple):
    rules: tuple[str, ...]
    """Those that cover its parts, in order. Empty unless every part is covered."""
    why_not: str = ""


def match(rules: Iterable[str], command: str) -> Match:
    try:
        parts = parts_of(command)
    except NotPlainError as error:
        return Match((), f"It holds {error}, so no rule can cover it.")
    found = covering(rules, parts)
    for part, rule in zip(parts, found, strict=True):
        if rule is None:
            glob = " Its glob could stand for any words." if any(w.expands for w in part) else ""
            return Match((), f"No rule covers {quoted(' '.join(word.text for word in part))}.{glob}")
    return Match(tuple(dict.fromkeys(filter(None, found))))


def uncovered(rules: Iterable[str], command: str) -> list[PlainCommand]:
    """The parts that need a further rule. There are none where no rule could help."""
    try:
        parts = parts_of(command)
    except NotPlainError:
        return []
    return [part for part, rule in zip(parts, covering(rules, parts), strict=True) if rule is None]


def covering(rules: Iterable[str], parts: Iterable[PlainCommand]) -> list[str | None]:
    """For each part, the first rule that covers it."""
    read = [read_rule(text) for text in rules]
    return [
        next((r.text for r in read if r.words[0].text == part[0].text and r.covers(part)), None)
        for part in parts
    ]
