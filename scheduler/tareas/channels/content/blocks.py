"""Text in paragraphs, with its styles kept beside it so that no character in it is ever markup."""

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Style = Literal["bold", "italic", "strike", "code"]


class Span(NamedTuple):
    start: int
    end: int
    styles: frozenset[Style]
    url: str | None = None


class Piece(NamedTuple):
    text: str
    styles: frozenset[Style] = frozenset()
    url: str | None = None


@dataclass(frozen=True)
class Block:
    """A paragraph. Any text may come from a model, so none of it may become markup, a mention or a button."""

    text: str
    code: bool = False
    """Show it in a fixed width, and apart from the other blocks."""
    spans: tuple[Span, ...] = field(default=(), repr=False)
    """In order, and none overlaps another."""

    @classmethod
    def of(cls, pieces: Iterable[Piece]) -> "Block":
        texts, spans, end = [], [], 0
        for text, styles, url in pieces:
            texts.append(text)
            end += len(text)
            if text.strip() and (styles or url):
                spans.append(Span(end - len(text), end, styles, url))
        return cls("".join(texts), spans=tuple(spans))

    def pieces(self) -> Iterator[Piece]:
        done = 0
        for start, end, styles, url in self.spans:
            if done < start:
                yield Piece(self.text[done:start])
            yield Piece(self.text[start:end], styles, url)
            done = end
        if done < len(self.text):
            yield Piece(self.text[done:])

    def part(self, start: int, end: int) -> "Block":
        first = bisect.bisect_right(self.spans, start, key=lambda span: span.end)
        last = bisect.bisect_left(self.spans, end, key=lambda span: span.start)
        spans = (
            Span(max(span.start, start) - start, min(span.end, end) - start, span.styles, span.url)
            for span in self.spans[first:last]
        )
        return Block(self.text[start:end], self.code, tuple(spans))

    def plain(self) -> str:
        return "".join(
            f"{text} ({url})" if url and text not in (url, url.removeprefix("mailto:")) else text
            for text, _, url in self.pieces()
        )


def bold(text: str) -> Block:
    return Block.of([Piece(text, frozenset(["bold"]))])


def plain(blocks: Iterable[Block]) -> str:
    return "\n\n".join(block.plain() for block in blocks if block.text.strip())


def utf16_length(text: str) -> int:
    """Most services count an emoji as two."""
    return len(text.encode("utf-16-le")) // 2
