"""Rows and labelled values: fitted to a terminal, and one line each in a pipe.

Rich's own Table measures and renders every cell, which for one page of tasks takes longer than the query.
"""

from collections.abc import Collection, Iterable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment, Segments
from rich.text import Text

from tareas.console.output import out, say
from tareas.text import one_line

if TYPE_CHECKING:
    from tareas.records import Page

# Text, or text and its style.
Cell = str | tuple[str, str]
_Styled = tuple[str, str]
_GAP = 2
_NARROWEST = 6


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    wrap: Collection[str] = (),
    cut: Collection[str] = (),
) -> None:
    """A narrow terminal takes its room first from the columns named in `wrap` and `cut`."""
    cells = [[_styled(cell) for cell in row] for row in [[(header, "bold") for header in headers], *rows]]
    flexible = [number for number, header in enumerate(headers) if header in wrap or header in cut]
    _print(cells, _widths(cells, flexible), [header in cut for header in headers])


def details(pairs: Iterable[tuple[str, Cell | None]]) -> None:
    """Labelled values. Those that are None are left out."""
    cells = [[(label, "dim"), _styled(value)] for label, value in pairs if value is not None]
    _print(cells, _widths(cells, [1]), [False, False])


def _styled(cell: Cell) -> _Styled:
    words, style = (cell, "") if isinstance(cell, str) else cell
    return one_line(words), style


def _widths(cells: list[list[_Styled]], flexible: Sequence[int]) -> list[int]:
    widths = [max(cell_len(words) for words, _ in column) for column in zip(*cells, strict=True)]
    if not out.is_terminal:
        return widths
    room = out.width - _GAP * (len(widths) - 1)
    for columns, least in ((flexible, _NARROWEST), (range(len(widths)), 2)):
        while sum(widths) > room and (wide := [column for column in columns if widths[column] > least]):
            widths[max(wide, key=widths.__getitem__)] -= 1
    return widths


def _lines(words: str, width: int, cut: bool) -> list[str]:
    if cell_len(words) <= width:
        return [words]
    if cut:
        return [set_cell_size(words, width - 1) + "…"]
    return [line.plain.rstrip() for line in Text(words).wrap(out, width, overflow="fold")]


def _print(cells: list[list[_Styled]], widths: list[int], cut: list[bool]) -> None:
    segments = []
    for row in cells:
        columns = map(_lines, (words for words, _ in row), widths, cut)
        for line in zip_longest(*columns, fillvalue=""):
            # Held back until more text follows, so that no line ends in spaces.
            padding = 0
            for words, (_, style), width in zip(line, row, widths, strict=True):
                if words:
                    segments += [
                        Segment(" " * padding),
                        Segment(words, out.get_style(style) if style else None),
                    ]
                    padding = 0
                padding += width - cell_len(words) + _GAP
            segments.append(Segment.line())
    out.print(Segments(segments), crop=False)


def foot(page: "Page[Any]", zone: str | None = None) -> None:
    notes = [f"Times are in {zone}."] if zone else []
    if page.next_cursor:
        notes.append(f"Showing {len(page.items):,}; there are more. Raise --limit to see them.")
    if notes:
        say(" ".join(notes), "dim")
