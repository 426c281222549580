"""Standard output and standard error. Whatever goes through these functions is made safe to show first."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from rich.cells import chop_cells
from rich.console import Console
from rich.segment import Segment, Segments

from tareas.text import clip, one_line, prose, visible

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

# More than a terminal keeps in its scrollback. A pipe gets everything.
_MOST_ON_SCREEN = 300_000
# Laying out Markdown takes about a second at this length.
_LONGEST_MARKDOWN = 50_000


def say(message: str = "", style: str | None = None) -> None:
    out.print(one_line(message), style=style, soft_wrap=True)


def remark(message: str) -> None:
    """Progress, which is no part of the result."""
    err.print(one_line(message), soft_wrap=True)


def warn(*messages: str) -> None:
    for message in messages:
        err.print(f"Warning: {one_line(message)}", style="yellow", soft_wrap=True)


def complain(message: str) -> None:
    err.print(one_line(message), style="red", soft_wrap=True)


def quote(text: str, style: str | None = None, *, exact: bool = False, console: Console = out) -> None:
    """Print stored text whole, behind a margin, so that none of it can pose as our own words.

    With `exact`, as for a command, tabs are spelled out too and a last empty line is kept.
    """
    first, further = _margins(console)
    if exact:
        lines = [visible(line) for line in text.split("\n")]
    else:
        shown = clip(text, _MOST_ON_SCREEN) if console.is_terminal else text
        lines = prose(shown).removesuffix("\n").expandtabs().split("\n")
    if console.is_terminal:
        width = max(console.width - len(first), 8)
        lines = [f"\n{further}".join(_chopped(line, width)) for line in lines]
    # As one segment, since Rich would measure and wrap each line again.
    whole = Segment(first + f"\n{first}".join(lines), console.get_style(style) if style else None)
    console.print(Segments([whole, Segment.line()]), crop=False)


def quote_markdown(text: str, *, margin: bool = True) -> None:
    """What a model wrote: laid out on a terminal, and as written in a pipe."""
    if out.is_terminal and len(text) <= _LONGEST_MARKDOWN:
        from tareas.console.markdown import laid_out

        if layout := laid_out(text, out, _margins(out)[0] if margin else ""):
            out.print(layout, crop=False)
            return
    if margin:
        quote(text)
    else:
        print(prose(text).rstrip("\n"), flush=True)


def _margins(console: Console) -> tuple[str, str]:
    return ("  │ ", "  ┆ ") if console.encoding.startswith("utf") else ("  | ", "  : ")


def _chopped(line: str, width: int) -> list[str]:
    """Rich's own wrapping drops the spaces at a break, and they can change what a command means."""
    if line.isascii():
        return [line[start : start + width] for start in range(0, len(line), width)]
    return chop_cells(line, width)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=_plain))


def print_json_array(items: Iterable[object]) -> None:
    """One item a line, as they come, so that a long listing is never held in memory."""
    before = "[\n"
    for item in items:
        print(before + json.dumps(item, default=_plain), end="")
        before = ",\n"
    print("[]" if before == "[\n" else "\n]")


def _plain(value: Any) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return value.model_dump(mode="json")
