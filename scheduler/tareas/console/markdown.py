"""Lays out a model's Markdown for a terminal."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import ClassVar, Self

from markdown_it.token import Token
from rich import markdown
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from tareas.text.markdown import tokens_of

# Rich takes about a second to lay out so many.
_MOST_TOKENS = 10_000
# A longer word may be folded in its cell.
_LONGEST_WHOLE_WORD = 12


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(self.text.plain.rstrip("\n"), "cyan", overflow="fold")


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in super().__rich_console__(console, options):
            if isinstance(part, Table):
                part.show_edge = False
                for column in part.columns:
                    # Rich would cut a cell that does not fit.
                    column.overflow = "fold"
            yield part


class _Item(markdown.ListItem):
    """Keeps the number that it was written with."""

    number = 0

    @classmethod
    def create(cls, markdown: markdown.Markdown, token: Token) -> Self:
        item = cls()
        item.number = int(token.info or 0)
        return item

    def render_number(
        self, console: Console, options: ConsoleOptions, number: int, last_number: int
    ) -> RenderResult:
        return super().render_number(console, options, self.number, max(self.number, last_number))


class _Markdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
        "list_item_open": _Item,
    }


def _fitted(tokens: Iterator[Token], width: int) -> Iterator[Token]:
    """A table with too many columns stays as it was written, since Rich would squeeze some to nothing."""
    for token in tokens:
        if token.type == "table_open" and _least_width(token.meta["rows"]) > width - 3 * token.level:
            yield Token("code_block", "code", 0, content=token.meta["source"], block=True)
            next(each for each in tokens if each.type == "table_close")
        else:
            yield token


def _least_width(rows: list[list[str]]) -> int:
    columns = (" ".join(column).split() for column in zip_longest(*rows, fillvalue=""))
    return sum(min(max(map(cell_len, words), default=1), _LONGEST_WHOLE_WORD) + 3 for words in columns)


def laid_out(text: str, console: Console, margin: str) -> Segments | None:
    """None for a text that is to be shown as it was written."""
    options = console.options.update(width=max(console.width - len(margin), 8))
    # A link's address is printed, so that its words cannot hide where it leads.
    document = _Markdown("", hyperlinks=False)
    document.parsed = list(_fitted(iter(tokens_of(text)), options.max_width))
    if not 0 < sum(1 + len(token.children or ()) for token in document.parsed) <= _MOST_TOKENS:
        return None
    lines = console.render_lines(document, options, pad=False)
    return Segments(part for line in lines for part in (Segment(margin), *line, Segment.line()))
