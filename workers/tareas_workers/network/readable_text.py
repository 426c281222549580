"""Turns a body into text, by its type."""

import os
import re
import sys
from functools import partial

import anyio

from tareas.text import clip
from tareas_workers.interpreter import interpreter_environment
from tareas_workers.network import media_types, readers
from tareas_workers.network.deadline import Deadline

_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_PAGE = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{"\]])')
_PROLOG = r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>)*+"
_FEED = re.compile(_PROLOG + r"(?=<(?:\w+:)?(?:rss|feed|RDF)[\s>])", re.DOTALL)


class UnreadableError(Exception):
    """Its text completes "could not be read:"."""


def is_pdf(body: bytes) -> bool:
    return body[:1024].lstrip().startswith(b"%PDF-")


def readable_text(body: bytes, content_type: str, url: str, deadline: Deadline) -> str | None:
    """None for what is not text."""
    text = _read("pdf", body, url, deadline) if is_pdf(body) else _text(body, content_type, url, deadline)
    # PostgreSQL cannot store it.
    return text and text.replace("\x00", "\ufffd")


def _text(body: bytes, content_type: str, url: str, deadline: Deadline) -> str | None:
    # It is loaded only by workers that fetch.
    from w3lib.encoding import html_to_unicode

    if media_types.is_binary(content_type):
        return None
    text: str = html_to_unicode(content_type, body)[1]
    kind = media_types.media_type(content_type)
    if kind in media_types.UNKNOWN and _BINARY.search(text, endpos=2000):
        return None
    # Feeds are served under every type. With the prolog left out, no entity can expand or name a file.
    if (root := _FEED.match(text)) and (feed := _read("feed", text[root.end() :].encode(), url, deadline)):
        return feed
    is_page = kind in media_types.HTML or (kind in media_types.UNKNOWN and _PAGE.match(text))
    return _read("page", text.encode(), url, deadline) if is_page and not _JSON.match(text) else text


def _read(reader: str, document: bytes, url: str, deadline: Deadline) -> str:
    """A crafted document can keep any parser busy or fill the memory, and only a process can be stopped."""
    command = [sys.executable, "-P", "-m", readers.__name__, reader, url]
    env = {**interpreter_environment(), "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    done = deadline.run(partial(anyio.run_process, command, input=document, env=env, cwd="/", check=False))
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        too_large = done.returncode < 0 or "MemoryError" in cause
        raise UnreadableError("it needs more than 1 GB of memory" if too_large else clip(cause, 200))
    return done.stdout.decode()
