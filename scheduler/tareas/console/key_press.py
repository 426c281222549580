"""Reads one key press."""

import os
import sys
import termios
import tty

from tareas.console.output import say

_END_OF_INPUT = (b"", b"\x04")


def read_key(keys: str, question: str | None = None) -> str | None:
    """The first of `keys` to be pressed from now on, or None at the end of input.

    The question is printed only once the terminal listens, so that no answer to it is lost.
    """
    if not sys.stdin.isatty():
        if question:
            say(question, "bold")
        return next((key for key in iter(lambda: sys.stdin.read(1), "") if key in keys), None)
    terminal = sys.stdin.fileno()
    before = termios.tcgetattr(terminal)
    try:
        # Flushing drops keys that were typed before the request could be read.
        tty.setcbreak(terminal, termios.TCSAFLUSH)
        if question:
            say(question, "bold")
        while (typed := os.read(terminal, 4096)) not in _END_OF_INPUT:
            # More than one character at once is a paste or an arrow key, and no answer.
            key = typed.decode(errors="replace").rstrip("\r\n")
            if len(key) == 1 and key in keys:
                return key
            if key and question:
                say(f"Press one key: {', '.join(keys)}.", "dim")
        return None
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, before)
