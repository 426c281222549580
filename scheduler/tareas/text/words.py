"""The words of a text, as a search of results compares them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tareas.text.folding import folded

# Chinese and Japanese put no space between words, so each character counts as one.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|(?=\w)[{_UNSPACED}]")
_LONGEST_WORD = 40
# PostgreSQL takes 1 MB of words for a row, and a character can have four bytes.
_MOST_CHARACTERS = 200_000
# A shorter beginning would stand for too much of the index.
_SHORTEST_BEGINNING = 3


class Passage(NamedTuple):
    before: str
    found: str
    after: str


def _plain(text: str) -> str:
    return text.lower() if text.isascii() else folded(text).lower()


def words_of(text: str) -> list[str]:
    """Each once, without case or accents."""
    return list(dict.fromkeys(word[:_LONGEST_WORD] for word in _WORD.findall(_plain(text))))


def to_index(*texts: str | None) -> str | None:
    """What `runs.words` stores. A change to it needs a migration that fills that column anew."""
    return " ".join(words_of(" ".join(filter(None, texts))))[:_MOST_CHARACTERS].strip() or None


def is_beginning(word: str) -> bool:
    """Whether searching for it also finds the longer words that begin with it."""
    return len(word) >= _SHORTEST_BEGINNING


def passage(text: str, wanted: Sequence[str], *, before: int, after: int) -> Passage | None:
    """The first of the words that is in the text, with some characters of its line on each side."""
    beginnings = tuple(filter(is_beginning, wanted))
    lines = text[:_MOST_CHARACTERS].split("\n") if wanted else []
    likely = (line for line in lines if any(map(_plain(line).__contains__, wanted)))
    for match in (match for line in likely for match in _WORD.finditer(line)):
        if any(word in wanted or word.startswith(beginnings) for word in words_of(match[0])):
            head, tail = match.string[: match.start()], match.string[match.end() :]
            return Passage(
                head if len(head) <= before else f"…{head[-before:]}",
                match[0][: 2 * _LONGEST_WORD],
                tail if len(tail) <= after else f"{tail[:after]}…",
            )
    return None
