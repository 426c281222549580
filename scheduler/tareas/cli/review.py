"""Walks a person through the pending approvals, one key each."""

import sys

from tareas.cli.output import out
from tareas.operations.approvals import Briefing
from tareas.text import visible


def show_request(briefing: Briefing) -> None:
    out.print(visible(briefing.approval.command))


def read_key(keys: str) -> str | None:
    """The first of `keys` to be pressed from now on, or None at the end of input."""
    while key := sys.stdin.read(1):
        if key in keys:
            return key
    return None
