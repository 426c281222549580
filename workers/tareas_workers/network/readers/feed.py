"""RSS and Atom as a list of entries."""

import io
import re
from html import escape
from html.entities import html5
from typing import Any

import feedparser

from tareas_workers.network.readers.page import absolute, fragment_text

_LONGEST_ENTRY = 20_000
_TO_ESCAPE = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?:#[0-9]+;|#x[0-9a-fA-F]+;|\w{1,32};)?|<(?=[\s0-9=<>])", re.DOTALL
)
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read(xml: bytes, address: str) -> str:
    """Empty for what is not a feed."""
    # Given bytes or text, feedparser would first try to open them as a file or an address.
    stream = io.BytesIO(_TO_ESCAPE.sub(_escaped, _NOT_XML.sub(" ", xml.decode())).encode())
    headers = {"content-location": address, "content-type": "application/xml; charset=utf-8"}
    found = feedparser.parse(
        stream, response_headers=headers, sanitize_html=False, resolve_relative_uris=False
    )
    if not found.entries and "title" not in found.feed:
        return ""
    blocks = [
        _described(found.feed, "#", address),
        *(_described(entry, "##", address) for entry in found.entries),
    ]
    if not found.entries:
        blocks.append("[The feed has no entries.]")
    if found.bozo:
        blocks.append("[The feed's XML is broken or cut short, so parts may be missing.]")
    return "\n\n".join(blocks)


def _escaped(found: re.Match[str]) -> str:
    """Feeds often hold HTML's entities and a bare & or <. feedparser would read `&copy=2` as `©=2`."""
    if found[0].startswith(("<!", "&#")) or found[0] in ("&amp;", "&lt;", "&gt;"):
        return found[0]
    if letters := html5.get(found[0][1:]):
        return "".join(f"&#{ord(letter)};" for letter in letters)
    return escape(found[0])


def _described(entry: Any, heading: str, address: str) -> str:
    title = " ".join(_text(entry.get("title_detail")).split()) or "(no title)"
    date = entry.get("published") or dict.get(entry, "updated")
    link = absolute("", entry.get("link") or entry.get("id", ""))
    lines = [f"{heading} {title}", date and f"Date: {date}", link and f"Link: {link}"]
    for file in (link for link in entry.get("links", ()) if link.get("rel") == "enclosure"):
        size = file.get("length", "").strip()
        facts = ", ".join(filter(None, [file.get("type"), "" if size in ("", "0") else f"{size} bytes"]))
        lines.append(f"File: {absolute(address, file.get('href', ''))}" + (facts and f" ({facts})"))
    whole = "\n\n".join(map(_text, entry.get("content", ())))
    summary = _text(entry.get("summary_detail") or entry.get("subtitle_detail"))
    # A summary is often the start of the whole text, cut off with a mark such as "[…]".
    text = whole if summary[: len(summary) * 3 // 4] in whole else f"{summary}\n\n{whole}".strip()
    if len(text) > _LONGEST_ENTRY:
        text = f"{text[:_LONGEST_ENTRY]}\n[The entry is cut here.]"
    return "\n".join(filter(None, [*lines, text]))


def _text(detail: Any) -> str:
    if not detail:
        return ""
    return fragment_text(detail.value, detail.base) if "html" in detail.type else str(detail.value).strip()
