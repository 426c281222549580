"""Markdown in which a mark is formatting only where it could hardly be anything else.

Models write paths, globs, sums, cron lines and diffs outside code spans, whose marks CommonMark would eat.
"""

import re
from collections.abc import Callable, Mapping
from itertools import pairwise
from unicodedata import east_asian_width
from urllib.parse import unquote

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from tareas.text.markdown_tables import line_at, table

BlockRule = Callable[[StateBlock, int, int, bool], bool]

_LINK_SCHEMES = ("http://", "https://", "mailto:")
# Each level of a list takes two. The library drops whatever is nested deeper.
_DEEPEST = 20
# Ordinary text takes less than one step for each character.
_STEPS_FOR_A_CHARACTER = 4
_NO_MARKS = re.compile(
    r"""
      (?: [-+*] | \d+[.)] ) \s* $       # A marker with nothing after it.
    | [-+*_] \s+ [-+*_] (?: \s | $ )    # * * * * *
    | \* (?: \s+ [\d*/,-]+ ){4}         # * 9-17 * * 1-5
    | > (?: \S | \s* [\d$€£] )          # >= 3, and > 90% full
    """,
    re.VERBOSE,
)
_PLUS_LINE = re.compile(r"^[ \t>]*\+", re.MULTILINE)
_INTERRUPTS = ["paragraph", "blockquote"]


class _TooMuchWorkError(Exception):
    pass


class Parser(MarkdownIt):
    """For one text. `files` has the address of each file that a link may name."""

    def __init__(self, text: str, files: Mapping[str, str]) -> None:
        # Models and people mean a line break where they write one.
        super().__init__("commonmark", {"html": False, "breaks": True, "maxNesting": _DEEPEST})
        self._text, self._files = text, files
        self._steps_left = 1000 + _STEPS_FOR_A_CHARACTER * len(text)
        # Where some lines begin with "+", one that begins with "-" is their opposite and no bullet.
        self._signs = ("+", "-") if _PLUS_LINE.search(text) else ()
        # Each of these would remove characters: backslashes, "&amp;", "[1]: address" and underlines.
        self.disable(["image", "escape", "entity", "reference", "lheading"])
        self.enable(["table", "strikethrough"])
        blocks = self.block.ruler
        blocks.at("table", table, {"alt": ["paragraph"]})
        blocks.at("list", self._if_marked(rules_block.list_block), {"alt": _INTERRUPTS})
        blocks.at("blockquote", self._if_marked(rules_block.blockquote), {"alt": [*_INTERRUPTS, "list"]})
        blocks.at("hr", _rule, {"alt": [*_INTERRUPTS, "list"]})
        blocks.before("table", "ends_list", self._ends_list, {"alt": ["list"]})
        blocks.before("table", "count", self._count, {"alt": _INTERRUPTS})
        self.inline.ruler.before("text", "count", self._count)
        self.inline.ruler.at("emphasis", _emphasis)
        self.inline.ruler2.after("balance_pairs", "whole_runs", _whole_runs)

    def tokens(self) -> list[Token]:
        """Empty if the text cannot be read whole, in a time that is linear in its length."""
        try:
            tokens = self.parse(self._text)
        except _TooMuchWorkError:
            return []
        return [] if any(token.nesting > 0 and token.level >= _DEEPEST - 1 for token in tokens) else tokens

    def normalizeLink(self, url: str) -> str:
        # A model gives the path that it attached, and a file is known by the last part of that.
        name = re.split("[/:]", unquote(url))[-1]
        if name in self._files and not url.lower().startswith(_LINK_SCHEMES):
            return self._files[name]
        return super().normalizeLink(url)

    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(_LINK_SCHEMES) or url in self._files.values()

    def _count(self, *_: object) -> bool:
        self._steps_left -= 1
        if self._steps_left < 0:
            raise _TooMuchWorkError
        return False

    def _is_plain(self, line: str) -> bool:
        return line.startswith(self._signs) or bool(_NO_MARKS.match(line))

    def _if_marked(self, rule: BlockRule) -> BlockRule:
        return lambda state, line, end, silent: (
            not self._is_plain(line_at(state, line)) and rule(state, line, end, silent)
        )

    def _ends_list(self, state: StateBlock, line: int, end: int, silent: bool) -> bool:
        return silent and self._is_plain(line_at(state, line))


def _rule(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return len(line_at(state, line).split(None, 1)) == 1 and rules_block.hr(state, line, end, silent)


def _emphasis(state: StateInline, silent: bool) -> bool:
    """Only stars, and only around whole words. Underscores belong to names."""
    start, known = state.pos, len(state.delimiters)
    if state.src[start] != "*" or not rules_inline.emphasis.tokenize(state, silent):
        return False
    stars = state.pos - start
    before, after = state.src[start - 1 : start] or " ", state.src[state.pos : state.pos + 2].ljust(2)
    if stars == 1:
        opens = (before.isspace() or before in "([“¿¡—") and after[0] not in "./,;:)]"
        closes = after[0].isspace() or (after[0] in ".,;:!?)]”—*" and not after[1].isalnum())
    else:
        opens, closes = not before.isalnum() and before not in ")]\\=", not after[0].isalnum()
    for delimiter in state.delimiters[known:]:
        delimiter.open &= stars <= 3 and (opens or _is_unspaced(before))
        delimiter.close &= stars <= 3 and (closes or _is_unspaced(after[0])) and before not in "/\\=(["
    return True


def _whole_runs(state: StateInline) -> None:
    """Where a pair would take only some of the stars of a "**", the paragraph's stars are not marks."""
    for delimiters in (state.delimiters, *(meta["delimiters"] for meta in state.tokens_meta if meta)):
        closers = {each.end for each in delimiters}
        stars = [(each, each.end >= 0 or at in closers) for at, each in enumerate(delimiters) if each.length]
        if any(
            a.token + 1 == b.token and a_pairs != b_pairs for (a, a_pairs), (b, b_pairs) in pairwise(stars)
        ):
            for star, _ in stars:
                star.end = -1


def _is_unspaced(character: str) -> bool:
    """Chinese and Japanese put no space between words."""
    return east_asian_width(character) in ("W", "F")
