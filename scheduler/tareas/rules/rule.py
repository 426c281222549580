"""A rule: how it is written, and which plain commands it covers."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tareas.rules.words import PLACEHOLDER, RULE_WORD, Word, read_word
from tareas.text import quoted

LONGEST_RULE = 1000
MOST_RULES = 500

_STAR = Word("*", "*")
_WILD = re.compile(rf"\*+|{PLACEHOLDER.pattern}")
# Bounded and possessive, so that no rule is slow to try. A hash holds a digit, and so is never a word.
_NAMED_SHAPES = {"<number>": "[0-9]{1,30}+", "<hash>": "(?=[a-f]{0,63}+[0-9])[0-9a-f]{7,64}+"}
_ONE_COMMAND = "A rule is the words of one command; write one for each part"
_MEANINGS = {
    "|": _ONE_COMMAND,
    "&": _ONE_COMMAND,
    ";": _ONE_COMMAND,
    "$": "A command with a variable or a substitution always asks",
    "`": "A command with a substitution always asks",
    ">": "Leave redirections out: those to /dev/null pass, and others always ask",
    "<": "The placeholders are <number>, <hash> and digits such as <####-##-##>. Leave redirections out",
    "'": "Close the quote",
    '"': "Close the quote, and keep variables out of it",
}


class Rule(NamedTuple):
    text: str
    words: tuple[Word, ...]
    open_ended: bool
    """It ends in a lone `*`, which `words` leaves out."""

    def covers(self, part: Sequence[Word]) -> bool:
        if len(part) < len(self.words) or (len(part) > len(self.words) and not self.open_ended):
            return False
        # Most rules are ruled out by their subcommand, which is quicker to compare than to fit.
        if len(self.words) > 1 and self.words[1].text != part[1].text and not _pattern(self.words[1]):
            return False
        return all(map(_fits, self.words, part))


@lru_cache(maxsize=4096)
def read_rule(text: str) -> Rule:
    """Raises ValueError, with the cause."""
    if len(text) > LONGEST_RULE:
        raise ValueError(f"a rule has {len(text):,} characters; the limit is {LONGEST_RULE:,}.")
    text = text.strip()
    if not text:
        raise ValueError("a rule is empty.")
    if re.search("[\x00-\x08\n-\x1f\x7f\ud800-\udfff]", text):
        raise ValueError(f"the rule {quoted(text)} holds a line break or a control character.")
    if stray := RULE_WORD.sub("", text).strip():
        advice = _MEANINGS.get(stray[0], "Put it in quotes if it is part of an argument")
        raise ValueError(f"the rule {quoted(text)} holds {quoted(stray[0])}. {advice}.")
    sources = RULE_WORD.findall(text)
    words = [word for source in sources if (word := read_word(source, in_rule=True))]
    if open_ended := words[-1] == _STAR and len(words) > 1:
        words.pop()
    if fault := _fault_in(words):
        raise ValueError(f"the rule {quoted(text)} {fault}.")
    return Rule(" ".join(sources), tuple(words), open_ended)


def _fault_in(words: list[Word]) -> str | None:
    program = words[0]
    if "*" in program.text or program.expands or "<" in program.bare or not program.text:
        return 'must start with a program, written out in full, as in "git status"'
    if re.match(r"\w+\+?=", program.bare):
        return "starts with an assignment, and a command with one always asks"
    if re.match(r"(?i)bash\b.?\(|[\u2018\u201c]", program.text) or program.bare.endswith((":", ",")):
        return 'must start with a program, as in "git status"'
    if _STAR in words:
        return "has a lone * before its end. Name that word, or end the rule there"
    if any(word.bare.startswith(("*,", "\u2018", "\u201c")) for word in words):
        return "looks like several rules, or has curly quotes. Give each rule by itself, with plain quotes"
    if any(word.has_brace_list for word in words):
        return "has a list in braces. Write a rule for each"
    return None


def _fits(wanted: Word, word: Word) -> bool:
    if word.expands or word.from_home != wanted.from_home:
        return False
    if (pattern := _pattern(wanted)) is None:
        return word.text == wanted.text
    # A wildcard must not match the folder itself, or lead out of it with "..".
    return (
        pattern.fullmatch(word.text) is not None
        and word.text.count("..") <= wanted.text.count("..")
        and word.text.split("/").count(".") <= wanted.text.split("/").count(".")
    )


@lru_cache(maxsize=4096)
def _pattern(word: Word) -> re.Pattern[str] | None:
    """None if nothing in the word varies."""
    between_stars, end = [""], 0
    for wild in _WILD.finditer(word.bare):
        between_stars[-1] += re.escape(word.text[end : wild.start()])
        if wild[0].startswith("*"):
            between_stars.append("")
        else:
            digits = "[0-9]".join(map(re.escape, wild[0][1:-1].split("#")))
            between_stars[-1] += _NAMED_SHAPES.get(wild[0], digits)
        end = wild.end()
    if not end:
        return None
    between_stars[-1] += re.escape(word.text[end:]) + r"\Z"
    first, *others = between_stars
    # A `*` at the start never stands for an option.
    return re.compile((first or "(?!-)") + "".join(f"(?>[^/]+?{text})" for text in others))
