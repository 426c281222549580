"""RSS and Atom as a list of entries."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from html.entities import html5

from lxml import etree

from tareas.text import clip
from tareas_workers.network.deadline import Deadline
from tareas_workers.network.download import MAX_BYTES
from tareas_workers.network.html_text import html_text
from tareas_workers.network.markup import absolute, parse

MAX_SUMMARY_LENGTH = 2000

_PROLOG = r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*+(?:\[.*?\]\s*+)?>)*+"
_ROOT = re.compile(_PROLOG + r"(?=<(?:\w+:)?(?:rss|feed|RDF)[\s>])", re.DOTALL)
_TO_ESCAPE = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?:#[0-9]+;|#x[0-9a-fA-F]+;|\w{1,32};)?|<(?=[\s0-9=<>])", re.DOTALL
)
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BASE = "{http://www.w3.org/XML/1998/namespace}base"
# Their `title` and `content` describe an attachment, not the entry.
_MEDIA = ("{http://search.yahoo.com/mrss", "{http://www.itunes.com/")
_ENTRIES = ("item", "entry")
_DATES = ("pubDate", "published", "updated", "date")
_SUMMARIES = ("description", "summary", "subtitle", "encoded", "content", "media description")


def feed_text(text: str, url: str, deadline: Deadline) -> str | None:
    """None for what is not a feed."""
    root = _ROOT.match(text)
    if root is None:
        return None
    reader = _Reader(url)
    parser = etree.XMLParser(target=reader, recover=True, resolve_entities=False, no_network=True)
    # With the prolog left out, no entity is declared, so none can expand or name a file.
    parse(parser, _repaired(text[root.end() :], deadline), deadline)
    if not reader.entries and "title" not in reader.feed.fields:
        return None
    blocks = [_described(reader.feed, "#", deadline)]
    length = 0
    for entry in reader.entries:
        deadline.check()
        blocks.append(_described(entry, "##", deadline))
        if (length := length + len(blocks[-1])) > MAX_BYTES:
            break
    if not reader.entries:
        blocks.append("[The feed has no entries.]")
    if reader.depth or parser.feed_error_log.filter_from_fatals():
        blocks.append("[The feed's XML is broken or cut short, so parts may be missing.]")
    return "\n\n".join(blocks)


def _repaired(xml: str, deadline: Deadline) -> str:
    """Feeds often hold HTML's entities and a bare & or <, which the parser would drop."""

    def escaped(found: re.Match[str]) -> str:
        deadline.check()
        return found[0] if found[0].startswith(("<!", "&#")) else _as_numbers(found[0])

    return _TO_ESCAPE.sub(escaped, _NOT_XML.sub(" ", xml))


@lru_cache(maxsize=256)
def _as_numbers(text: str) -> str:
    """After any fault, the parser drops even &amp;, but keeps &#38;."""
    return "".join(f"&#{ord(character)};" for character in html5.get(text[1:], text))


@dataclass
class _Entry:
    base: str
    depth: int
    link: str = ""
    # Each as HTML, by the element's name.
    fields: dict[str, str] = field(default_factory=dict)


def _described(entry: _Entry, heading: str, deadline: Deadline) -> str:
    def first(*names: str) -> str:
        texts = (html_text(entry.fields.get(name, ""), entry.base, deadline) for name in names)
        return next(filter(None, texts), "")

    title = " ".join(first("title").split()) or "(no title)"
    date = first(*_DATES)
    link = entry.link or absolute("", first("guid", "id"))
    summary = clip(first(*_SUMMARIES), MAX_SUMMARY_LENGTH)
    lines = (f"{heading} {title}", date and f"Date: {date}", link and f"Link: {link}", summary)
    return "\n".join(filter(None, lines))


@dataclass
class _Field:
    name: str
    depth: int
    is_html: bool
    parts: list[str] = field(default_factory=list)


class _Reader:
    def __init__(self, url: str) -> None:
        self.feed = self._entry = _Entry(url, depth=1)
        self.entries: list[_Entry] = []
        self.depth = 0
        self._field: _Field | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.depth += 1
        name = _name_of(tag)
        # An entry begins even inside a field, so that one unclosed tag does not swallow the rest.
        if name in _ENTRIES:
            self._end_field()
            self._entry = _Entry(_based(self.feed.base, attributes), self.depth)
            self.entries.append(self._entry)
        elif self._field:
            link = f' href="{escape(attributes["href"])}"' if "href" in attributes else ""
            self._field.parts.append(f"<{name}{link}>")
        elif self.depth == 1 or name == "channel":
            self.feed.base, self.feed.depth = _based(self.feed.base, attributes), self.depth
        elif name == "link" and "href" in attributes:
            if self.depth == self._entry.depth + 1 and attributes.get("rel", "alternate") == "alternate":
                self._link(attributes["href"])
        elif (self.depth == self._entry.depth + 1 and name != "media group") or name == "media description":
            is_html = name in ("description", "encoded") or attributes.get("type") in ("html", "text/html")
            self._field = _Field(name, self.depth, is_html)

    def end(self, tag: str) -> None:
        if self._field and self.depth > self._field.depth:
            self._field.parts.append(f"</{_name_of(tag)}>")
        elif self._field:
            self._end_field()
        elif self.depth == self._entry.depth:
            self._entry = self.feed
        self.depth -= 1

    def data(self, text: str) -> None:
        if self._field:
            is_raw = self._field.is_html or self._field.name == "link"
            self._field.parts.append(text if is_raw else escape(text))

    def close(self) -> None:
        self._end_field()

    def _end_field(self) -> None:
        if self._field and (text := "".join(self._field.parts).strip()):
            if self._field.name == "link":
                self._link(text)
            else:
                self._entry.fields.setdefault(self._field.name, text)
        self._field = None

    def _link(self, link: str) -> None:
        self._entry.link = self._entry.link or absolute(self._entry.base, link)


def _name_of(tag: str) -> str:
    name = tag.rpartition("}")[2].rpartition(":")[2]
    return f"media {name}" if tag.startswith(_MEDIA) else name


def _based(base: str, attributes: Mapping[str, str]) -> str:
    return absolute(base, attributes.get(_BASE, "")) or base
