"""The entries of `requests`, and which HTTP requests each one covers."""

import re
from collections.abc import Iterable
from functools import lru_cache
from string import ascii_letters, digits
from typing import NamedTuple
from urllib.parse import quote, unquote

from tareas.task import hosts
from tareas.text import quoted

READS = ("GET", "HEAD")
METHODS = (*READS, "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
# In place of a method: a POST that holds a GraphQL query, and no mutation.
QUERY = "QUERY"

_LONGEST = 2000
_EXPECTED = 'expected a method, a host and a path, such as "GET api.github.com/repos/acme/shop/**"'
_UNRESERVED = f"{ascii_letters}{digits}-._~"
_LEFT_AS_WRITTEN = "%/:@!$&'()*+,;=[]"
# Some servers decode a path more than once, read "\" as "/", or drop what follows ";" in a segment.
_DECODINGS = 4
_HIDDEN_STEP = re.compile(r"(^|[/\\])\.\.?\s*($|[/\\;?#])|[\x00-\x1f\x7f]")
_ENDS_A_SEGMENT = re.compile(r"[/\\;?#]")


class Pattern(NamedTuple):
    method: str
    host: str
    segments: tuple[str, ...]

    def covers(self, method: str, host: str, port: int, path: str) -> bool:
        """`path` is normalised. GET also covers HEAD."""
        if self.method not in (method, "GET" if method == "HEAD" else method):
            return False
        wanted, found = self.segments, _segments(path)
        if wanted[-1:] == ("**",):
            wanted, found = wanted[:-1], found[: len(wanted) - 1]
        fits = len(wanted) == len(found) and all(map(_fits, wanted, found))
        return fits and hosts.covering([self.host], host, port) is not None


def entry(text: str) -> str:
    """Checks an entry as a person wrote it, and gives its stored form."""
    if len(text) > _LONGEST:
        raise ValueError(f"has {len(text):,} characters; the limit is {_LONGEST:,}.")
    if len(words := text.split()) != 2:
        raise ValueError(f"{_EXPECTED}, got {quoted(text)}.")
    method, (host, slash, path) = words[0].upper(), words[1].partition("/")
    if method not in (*METHODS, QUERY):
        raise ValueError(f"expected {', '.join(METHODS)} or {QUERY} as the method, got {quoted(words[0])}.")
    if "://" in words[1]:
        raise ValueError(f"{_EXPECTED}, with no scheme.")
    host = hosts.entry(host)
    if not slash:
        raise ValueError(f'{quoted(text)} has no path. For every path, write "{method} {host}/**".')
    if "?" in path or "#" in path:
        raise ValueError(f"{quoted(text)} has more than a path. Leave out what follows ? or #.")
    segments = _segments(normalised(f"/{path}"))
    if {".", ".."} & {*path.split("/")}:
        raise ValueError(f'{quoted(text)} has "." or ".." in its path. Write the path that it leads to.')
    if "**" in segments[:-1] or any("*" in each and each not in ("*", "**") for each in segments):
        raise ValueError(f"in {quoted(text)}, * must stand for a whole segment, and ** must come last.")
    if "{" in path:
        raise ValueError(f"in {quoted(text)}, write * for a segment that varies.")
    return f"{method} {host}/{'/'.join(segments)}"


@lru_cache(1024)
def pattern(stored: str) -> Pattern:
    method, _, address = stored.partition(" ")
    host, _, path = address.partition("/")
    return Pattern(method, host, _segments(path))


def covering(entries: Iterable[str], method: str, host: str, port: int, path: str) -> str | None:
    """The first of the stored entries that covers a request with a normalised path."""
    return next((text for text in entries if pattern(text).covers(method, host, port, path)), None)


def normalised(path: str) -> str:
    """The one spelling of a path, which is both checked and sent.

    Raises ValueError for one that could lead elsewhere on a server that reads it differently.
    """
    spelled = re.sub("%([0-9A-Fa-f]{2})", _one_spelling, quote(path, safe=_LEFT_AS_WRITTEN))
    kept: list[str] = []
    for segment in spelled.split("/"):
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            if _HIDDEN_STEP.search(_decoded(segment)):
                raise ValueError(f'the path hides a "..", a "." or a control character in {quoted(segment)}.')
            kept.append(segment)
    return "/".join(["", *kept, *([""] if spelled.endswith("/") or not kept else [])])


def _one_spelling(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character in _UNRESERVED else escape[0].upper()


def _decoded(segment: str) -> str:
    for _ in range(_DECODINGS):
        segment = unquote(segment)
    return segment


def _segments(path: str) -> tuple[str, ...]:
    return tuple(filter(None, path.split("/")))


def _fits(wanted: str, found: str) -> bool:
    if wanted == "*":
        return not _ENDS_A_SEGMENT.search(_decoded(found))
    return unquote(wanted) == unquote(found)
