"""Divides a long text among as few messages as will hold it. The same text always divides the same way."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from tareas.channels.content.blocks import Block

CUT_MARK = "… [cut]"
MOST_PARTS = 50


class MessagePart(NamedTuple):
    title: str
    blocks: tuple[Block, ...]
    link: str | None


def split(
    whole: MessagePart, fits: Callable[[MessagePart], bool], most: int = MOST_PARTS, if_cut: str = ""
) -> list[MessagePart]:
    """What `most` parts cannot hold is cut, and `if_cut` says where to read it."""
    text = _Text(whole.blocks)
    if fits(whole) or not text.length:
        return [whole]

    def titled(number: int, count: int) -> str:
        return f"{whole.title} ({number}/{count})".lstrip() if count > 1 else whole.title

    def holds(blocks: tuple[Block, ...]) -> bool:
        return fits(MessagePart(titled(most, most), blocks, whole.link))

    parts: list[tuple[Block, ...]] = []
    start = 0
    while start < text.length and len(parts) < most:
        end = text.end_of_part(start, holds)
        if end < text.length and len(parts) == most - 1:
            end = text.end_of_part(start, lambda blocks: holds(_cut(blocks, if_cut)))
            parts.append(_cut(text.between(start, end), if_cut))
        elif blocks := text.between(start, end):
            parts.append(blocks)
        start = end
    return [
        MessagePart(titled(number, len(parts)), blocks, whole.link if number == len(parts) else None)
        for number, blocks in enumerate(parts, 1)
    ]


def _cut(blocks: tuple[Block, ...], note: str) -> tuple[Block, ...]:
    *before, last = blocks or (Block(""),)
    return (*before, replace(last, text=last.text + CUT_MARK), *([Block(note)] if note else []))


class _Text:
    """Blocks as one run of characters."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self._blocks = blocks
        self._starts = list(accumulate((len(block.text) for block in blocks), initial=0))
        self._text = "".join(block.text for block in blocks)
        self.length = len(self._text)

    def between(self, start: int, end: int) -> tuple[Block, ...]:
        numbers = range(bisect.bisect_right(self._starts, start) - 1, bisect.bisect_left(self._starts, end))
        parts = (
            self._blocks[n].part(max(start - self._starts[n], 0), end - self._starts[n]) for n in numbers
        )
        return tuple(part for part in parts if part.text.strip())

    def end_of_part(self, start: int, holds: Callable[[tuple[Block, ...]], bool]) -> int:
        """After a paragraph, a line or a word, unless that would leave half of the message empty."""
        end, step, growing = start + 1, 1024, True
        # Each try lays the whole part out again, which is slow, so stop when the part is nearly full.
        while step > (end - start) // 32 and end < self.length:
            further = min(end + step, self.length)
            if holds(self.between(start, further)):
                end = further
            else:
                growing = False
            step = step * 2 if growing else step // 2
        if end == self.length:
            return end
        half = (start + end) // 2
        paragraph = self._starts[bisect.bisect_right(self._starts, end) - 1]
        for earlier in (paragraph, *(self._text.rfind(gap, half, end) + 1 for gap in "\n ")):
            if earlier > half and holds(self.between(start, earlier)):
                return earlier
        return end
