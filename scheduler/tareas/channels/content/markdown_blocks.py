"""Turns a model's Markdown into blocks, for services that have styles but no headings, lists or tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from tareas.channels.content.blocks import Block, Piece, Style
from tareas.channels.content.links import leads_elsewhere
from tareas.text.markdown import may_mislead, tokens_of

if TYPE_CHECKING:
    from markdown_it.token import Token

_STYLES: dict[str, Style] = {"strong": "bold", "em": "italic", "s": "strike"}
_BARE_ADDRESS = re.compile(
    r"""(https?://(?:[^\s<>()]|\([^\s<>()]*\))*(?:[^\s<>().,;:!?'"]|(?<=\w)\(\w*\)))"""
)
# A link has to fit in one message, with room to spare.
_LONGEST_LINK = 800
# A longer cell overhangs, or it would pad every other row.
_WIDEST_COLUMN = 60
# A table that padding would make so many times longer is sent as it was written.
_MOST_GROWTH = 8


def blocks_of(markdown: str, files: Mapping[str, str] | None = None) -> list[Block]:
    """Empty for a text that is to be sent as it was written."""
    reader = _Reader()
    tokens = iter(tokens_of(markdown, files))
    for token in tokens:
        if token.type == "table_open":
            reader.add(*_table(tokens, token.meta["source"]))
        else:
            reader.take(token)
    reader.add()
    return reader.blocks


class _Reader:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._pieces: list[Piece] = []
        self._lists = 0
        self._marker = ""
        self._quotes = 0
        self._heading = False

    def add(self, *blocks: Block) -> None:
        """Ends the paragraph or list so far."""
        self.blocks += [block for block in (Block.of(self._pieces), *blocks) if block.text.strip()]
        self._pieces = []

    def take(self, token: "Token") -> None:
        match token.type:
            case "inline":
                self._line(_pieces(token, frozenset(["bold"] if self._heading else [])))
            case "fence" | "code_block":
                if self._marker:
                    self._line([])
                self.add(Block(token.content.rstrip("\n"), code=True))
            case "hr":
                self.add(Block("―――"))
            case "heading_open" | "heading_close":
                self._heading = token.nesting > 0
            case "blockquote_open" | "blockquote_close":
                self._quotes += token.nesting
            case "bullet_list_open" | "ordered_list_open" | "bullet_list_close" | "ordered_list_close":
                self._lists += token.nesting
            case "list_item_open" if token.info:
                self._marker += f"{token.info}{token.markup} "
            case "list_item_open":
                self._marker += "◦ " if self._lists > 1 else "• "
        if not self._lists:
            self.add()

    def _line(self, pieces: Sequence[Piece]) -> None:
        margin = "│ " * self._quotes + "  " * self._lists
        first = margin.removesuffix("  ") + self._marker if self._marker else margin
        self._pieces.append(Piece(f"\n{first}" if self._pieces else first))
        self._pieces += [Piece(f"\n{margin}") if piece.text == "\n" else piece for piece in pieces]
        self._marker = ""


def _pieces(inline: "Token", styles: frozenset[Style] = frozenset()) -> list[Piece]:
    pieces: list[Piece] = []
    open_styles: list[Style] = [*styles]
    url, label_at = None, 0
    for token in inline.children or ():
        text, styles = token.content, frozenset(open_styles)
        if token.tag in _STYLES and token.nesting > 0:
            open_styles.append(_STYLES[token.tag])
        elif token.tag in _STYLES:
            open_styles.pop()
        elif token.type == "link_open":
            url, label_at = str(token.attrs["href"]), len(pieces)
        elif token.type == "link_close" and url:
            pieces[label_at:] = _link(pieces[label_at:], url, styles)
            url = None
        elif token.type in ("softbreak", "hardbreak"):
            pieces.append(Piece("\n"))
        elif token.type == "code_inline":
            pieces.append(Piece(text, frozenset(["code"])))
        elif url:
            pieces.append(Piece(text, styles))
        else:
            for number, part in enumerate(_BARE_ADDRESS.split(text)):
                pieces.append(_address(part, styles) if number % 2 else Piece(part, styles))
    return [piece for piece in pieces if piece.text]


def _link(label: list[Piece], url: str, styles: frozenset[Style]) -> list[Piece]:
    text = " ".join("".join(piece.text for piece in label).split())
    address = _address(url, styles)
    if unquote(text) in ("", unquote(url)):
        return [address]
    if address.url and not may_mislead(text, url):
        return [Piece(text, styles, address.url)]
    return [Piece(text, frozenset(["code"]) if "." in text else styles), Piece(" ("), address, Piece(")")]


def _address(url: str, styles: frozenset[Style]) -> Piece:
    # With these characters alone, it cannot end a link in any service's markup.
    target = quote(url, safe="%/:?#@!$&+,;=")
    if leads_elsewhere(url) and len(target) <= _LONGEST_LINK:
        return Piece(url, styles, target)
    return Piece(url, frozenset(["code"]))


def _table(tokens: "Iterator[Token]", source: str) -> tuple[Block, Block]:
    """Its columns in a fixed width, and then its links, which cannot be inside that."""
    from rich.cells import cell_len

    rows: list[list[str]] = []
    links: list[Piece] = []
    to_the_right: list[bool] = []
    while (token := next(tokens)).type != "table_close":
        if token.type == "tr_open":
            rows.append([])
        elif token.type == "th_open":
            to_the_right.append("right" in str(token.attrs.get("style")))
        elif token.type == "inline":
            pieces = _pieces(token)
            rows[-1].append("".join(piece.text for piece in pieces))
            links += [part for piece in pieces if piece.url for part in (Piece("\n"), piece)]
    widths = [min(max(map(cell_len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    if sum(widths) * len(rows) > _MOST_GROWTH * len(source):
        return Block(source.rstrip(), code=True), Block.of(links[1:])
    rows.insert(1, ["-" * width for width in widths])

    def padded(cell: str, width: int, right: bool) -> str:
        gap = " " * (width - cell_len(cell))
        return gap + cell if right else cell + gap

    lines = ("  ".join(map(padded, row, widths, to_the_right)).rstrip() for row in rows)
    return Block("\n".join(lines), code=True), Block.of(links[1:])
