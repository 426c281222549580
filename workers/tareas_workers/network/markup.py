"""What reading a page and reading a feed have in common."""

from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from tareas_workers.network.deadline import Deadline
from tareas_workers.network.targets import MAX_URL_LENGTH

_CHUNK_LENGTH = 512


def parse(parser: Any, text: str, deadline: Deadline) -> None:
    """Gives the text to an lxml parser in pieces, since some markup takes quadratic time."""
    for start in range(0, len(text), _CHUNK_LENGTH):
        deadline.check()
        parser.feed(text[start : start + _CHUNK_LENGTH].encode())
    if text:
        parser.close()


def absolute(base: str, link: str) -> str:
    """Empty for a link that nobody could follow, such as a script or inline data."""
    with suppress(ValueError):
        url = urljoin(base, link.strip()).replace(" ", "%20")
        if len(url) <= MAX_URL_LENGTH and url.lower().startswith(("http:", "https:", "mailto:", "tel:")):
            return url
    return ""
