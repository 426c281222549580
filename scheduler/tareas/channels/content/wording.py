"""Small pieces of text that messages share."""

import re

from tareas.text import prose, visible


def one_line(text: str) -> str:
    """Prose that cannot start a line of its own, and so pose as Tareas's words."""
    return re.sub("[\n\u2028\u2029]", lambda found: visible(found[0]), prose(text))
