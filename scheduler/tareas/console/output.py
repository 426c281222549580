"""Standard output and standard error. Whatever goes through these functions is made visible first."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from rich.cells import chop_cells
from rich.console import Console

from tareas.text import visible

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def say(message: str = "", style: str | None = None) -> None:
    out.print(visible(message), style=style, soft_wrap=True)


def remark(message: str) -> None:
    """Progress, which is no part of the result."""
    err.print(visible(message), soft_wrap=True)


def warn(*messages: str) -> None:
    for message in messages:
        err.print(f"Warning: {visible(message)}", style="yellow", soft_wrap=True)


def complain(message: str) -> None:
    err.print(visible(message), style="red", soft_wrap=True)


def quote(text: str, style: str | None = None, *, exact: bool = False, console: Console = out) -> None:
    """Print stored text whole, behind a margin, so that none of it can pose as our own words.

    With `exact`, as for a command, tabs are spelled out too and a last empty line is kept.
    """
    first, further = ("  │ ", "  ┆ ") if console.encoding.startswith("utf") else ("  | ", "  : ")
    rows = []
    for line in (text if exact else text.replace("\r\n", "\n").rstrip("\n").expandtabs()).split("\n"):
        pieces = [visible(line)]
        if console.is_terminal and line:
            # Rich's own wrapping drops the spaces at a break, and they can change what a command means.
            pieces = chop_cells(pieces[0], max(console.width - len(first), 8))
        rows += [(further if number else first) + piece for number, piece in enumerate(pieces)]
    console.print("\n".join(rows), style=style, soft_wrap=True)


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
