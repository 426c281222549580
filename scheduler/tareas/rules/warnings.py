"""What a person should know about a rule that they wrote."""

import re
from collections.abc import Iterable, Iterator

from tareas.rules import programs
from tareas.rules.rule import read_rule
from tareas.text import quoted


def too_wide(rules: Iterable[str]) -> Iterator[str]:
    for text in rules:
        rule = read_rule(text)
        words = [word.text.removesuffix(":*") for word in rule.words]
        # `git --version` names no subcommand, but has no room for one either.
        closed = programs.action_in(words) is None and "*" not in text and len(words) > 1
        if programs.runs_others(words) and not closed:
            yield (
                f"The rule {quoted(text)} can let any code run, since {quoted(words[0])} runs other programs "
                "or code."
            )


def too_narrow(rules: Iterable[str]) -> Iterator[str]:
    """In other tools, `git log:*` and `git log*` take any arguments."""
    for text in rules:
        rule = read_rule(text)
        if not rule.open_ended and re.fullmatch(r"[-\w]*[a-z:]\*", rule.words[-1].bare):
            yield (
                f"The rule {quoted(text)} covers neither {quoted(text.rstrip(':*'))} nor further arguments, "
                "since a * inside a word stands only for more of that word. Write the command out."
            )
