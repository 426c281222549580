"""Questions at the terminal. They go to standard error, so that standard output holds only the result."""

import sys
from getpass import getpass

import typer

from tareas.console.output import err
from tareas.errors import InputError


def can_ask() -> bool:
    return bool(sys.stdin) and sys.stdin.isatty()


def ask(question: str, *, otherwise: str = "", default: str | None = None, secret: bool = False) -> str:
    """With no terminal it takes the default, or else refuses with `otherwise`, which names the flag."""
    if can_ask() and secret:
        return _hidden(question, default)
    if can_ask():
        return str(typer.prompt(question, default=default, show_default=bool(default), err=True)).strip()
    if default is None:
        raise InputError(f"There is no terminal to ask at. {otherwise}")
    return default


def _hidden(question: str, default: str | None) -> str:
    """Typer shows its question before it turns the echo off, so a quick paste would be seen."""
    try:
        typed = getpass(f"{question}: ", sys.stderr).strip()
    except EOFError:
        raise typer.Abort from None
    return typed or (_hidden(question, None) if default is None else default)


def show_code(link: str) -> None:
    """The link as a QR code, in colours of its own, since a camera wants dark on light in every theme."""
    import segno

    rows = [[*row] for row in segno.make(link, micro=False).matrix_iter(border=2)]
    if err.encoding.startswith("utf"):
        # Two rows to a line. Their number is always odd.
        for upper, lower in zip(rows[::2], [*rows[1::2], rows[0]], strict=True):
            line = "".join(" ▄▀█"[2 * top + bottom] for top, bottom in zip(upper, lower, strict=True))
            err.print(line, style="#000000 on #ffffff", soft_wrap=True)
    err.print(link, soft_wrap=True)
