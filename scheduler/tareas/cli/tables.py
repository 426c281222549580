"""Rows and labelled values: fitted to a terminal, and one line each in a pipe."""

from collections.abc import Collection, Iterable, Sequence

from rich.cells import cell_len
from rich.text import Text

from tareas.cli.output import out
from tareas.text import visible

# Text, or text and its style.
Cell = str | tuple[str, str]
_GAP = 2
_NARROWEST = 6


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    wrap: Collection[str] = (),
    cut: Collection[str] = (),
) -> None:
    """A narrow terminal takes its room from the columns named in `wrap` and `cut`, never from the others."""
    cells = [[_text(cell) for cell in row] for row in [[(header, "bold") for header in headers], *rows]]
    widths = [max(cell_len(text.plain) for text in column) for column in zip(*cells, strict=True)]
    if not out.is_terminal:
        _print_plain(cells, widths)
        return
    flexible = [number for number, header in enumerate(headers) if header in wrap or header in cut]
    for number in flexible:
        widths[number] = min(widths[number], out.width)
    while flexible and sum(widths) + _GAP * (len(widths) - 1) > out.width:
        widest = max(flexible, key=widths.__getitem__)
        if widths[widest] <= _NARROWEST:
            break
        widths[widest] -= 1
    _print_fitted(cells, widths, [header in cut for header in headers])


def details(pairs: Iterable[tuple[str, Cell | None]]) -> None:
    """Labelled values. Those that are None are left out."""
    cells = [[_text((label, "dim")), _text(value)] for label, value in pairs if value is not None]
    width = max(cell_len(label.plain) for label, _ in cells)
    if out.is_terminal:
        longest = max(cell_len(value.plain) for _, value in cells)
        _print_fitted(cells, [width, min(longest, out.width - width - _GAP)], [False, False])
    else:
        _print_plain(cells, [width, 0])


def _text(cell: Cell) -> Text:
    words, style = (cell, "") if isinstance(cell, str) else cell
    return Text(visible(words), style)


def _print_plain(cells: list[list[Text]], widths: list[int]) -> None:
    for row in cells:
        padded = (
            text.plain + " " * (width - cell_len(text.plain)) for text, width in zip(row, widths, strict=True)
        )
        print((" " * _GAP).join(padded).rstrip())


def _print_fitted(cells: list[list[Text]], widths: list[int], cut: list[bool]) -> None:
    from rich.table import Table

    grid = Table.grid(padding=(0, _GAP, 0, 0))
    # Too narrow even so: Rich shares out what there is, and folds.
    fits = sum(widths) + _GAP * (len(widths) - 1) <= out.width and min(widths) > 0
    for width, is_cut in zip(widths, cut, strict=True):
        grid.add_column(
            width=width if fits else None, no_wrap=is_cut and fits, overflow="ellipsis" if is_cut else "fold"
        )
    for row in cells:
        grid.add_row(*row)
    out.print(grid)
