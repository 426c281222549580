"""Turns a body into text, by its type."""

import re

from w3lib.encoding import html_to_unicode

from tareas_workers.network import media_types
from tareas_workers.network.deadline import Deadline
from tareas_workers.network.feed_text import feed_text
from tareas_workers.network.html_text import html_text

_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]|\A%PDF-")
_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)


def readable_text(body: bytes, content_type: str, url: str, deadline: Deadline) -> str | None:
    """None for what is not text."""
    if media_types.is_binary(content_type):
        return None
    _, text = html_to_unicode(content_type, body)
    kind = media_types.media_type(content_type)
    if kind in media_types.UNKNOWN and _BINARY.search(text, endpos=2000):
        return None
    # PostgreSQL cannot store it.
    text = text.replace("\x00", "\ufffd")
    # Feeds are served under every type.
    if feed := feed_text(text, url, deadline):
        return feed
    if kind in media_types.HTML or (kind in media_types.UNKNOWN and _PAGE.match(text)):
        return html_text(text, url, deadline)
    return text
