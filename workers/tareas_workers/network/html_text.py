"""HTML as text, in the manner of Markdown. It reads the parser's events, so depth costs no recursion."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from lxml import etree

from tareas_workers.network.deadline import Deadline
from tareas_workers.network.download import MAX_BYTES
from tareas_workers.network.markup import absolute, parse

_DROPPED = {"script", "style", "template", "svg", "iframe", "noembed", "noframes", "datalist"}
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_LISTS = {"ul", "ol", "menu"}
_PARAGRAPHS = {"title", "p", "pre", "blockquote", "table", "dl", "hr", "figure", "article", *_HEADINGS}
_LINES = {"div", "br", "li", "tr", "dt", "dd", "caption", "figcaption", "details", "summary", "address"}
_LINES |= {"header", "footer", "nav", "main", "section", "aside", "form", "fieldset", "legend", "center"}
_SPACED = {"button", "label", "option", "select", "textarea"}
# Without these, an old price reads as the present one, and 10² as 102.
_MARKS = {"del": ("~~", "~~"), "s": ("~~", "~~"), "strike": ("~~", "~~"), "sup": ("^", "")}
_MAX_DEPTH = 8
_MAX_COLUMNS = 50
_NUMBER = re.compile(r"[0-9]{1,9}")


def html_text(html: str, url: str, deadline: Deadline) -> str:
    reader = _Reader(url)
    parse(etree.HTMLParser(target=reader, encoding="utf-8", no_network=True), html, deadline)
    return reader.lines.text()


class _Lines:
    """Holds back breaks, spaces and markers until a word follows, so that empty elements leave nothing."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self.length = 0
        self.breaks = 0
        self.space = False
        self.marker = ""
        self.opening = ""

    def write(self, words: str) -> None:
        gap = "\n" * self.breaks or " " * self.space
        self.attach(f"{gap if self.length else ''}{self.marker}{self.opening}{words}")
        self.breaks, self.space, self.marker, self.opening = 0, False, "", ""

    def attach(self, text: str) -> None:
        # Short links to a long base would otherwise make a text of gigabytes.
        if self.length <= MAX_BYTES:
            self._parts.append(text)
            self.length += len(text)

    def text(self) -> str:
        return "".join(self._parts)


@dataclass
class _Table:
    in_cell: bool = False
    cells: int = 0
    only_headers: bool = True
    span: int = 1
    rows: int = 0
    # For each column, the first row that a cell above no longer fills.
    filled_until: dict[int, int] = field(default_factory=dict)


class _Reader:
    def __init__(self, url: str) -> None:
        self.lines = _Lines()
        self._base = url
        self._dropped = 0
        self._preformatted = 0
        self._code: list[str] = []
        # The next number of each open list, or None for bullets.
        self._lists: list[int | None] = []
        self._tables: list[_Table] = []
        # For each open link or mark: where it began, how it opens and how it closes.
        self._marks: list[tuple[int, str, str]] = []

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if self._dropped or tag in _DROPPED:
            self._dropped += 1
            return
        if self._preformatted or tag == "pre":
            self._preformatted += 1
            self._code.append("\n" if tag == "br" else "")
            return
        self._separate(tag)
        if tag == "base" and "href" in attributes:
            self._base = absolute(self._base, attributes["href"]) or self._base
        elif tag == "a":
            link = attributes.get("href", "#")
            url = "" if link.startswith("#") else absolute(self._base, link)
            self._open(*(("[", f"]({url})") if url else ("", "")))
        elif tag in _MARKS:
            self._open(*_MARKS[tag])
        elif tag == "img" and attributes.get("alt", "").strip():
            self.data(f" (image: {attributes['alt']}) ")
        elif tag in _HEADINGS and not self._in_cell():
            self.lines.marker = self.lines.marker or _HEADINGS[tag]
        elif tag in _LISTS:
            self._lists.append(_number(attributes.get("start"), 1) if tag == "ol" else None)
        elif tag == "li":
            self._start_item()
        elif tag == "table":
            self._tables.append(_Table())
        elif tag in ("td", "th") and self._tables:
            self._start_cell(tag, attributes)

    def end(self, tag: str) -> None:
        if self._dropped:
            self._dropped -= 1
            return
        if self._preformatted:
            self._preformatted -= 1
            if not self._preformatted:
                self._end_code()
            return
        if (tag == "a" or tag in _MARKS) and self._marks:
            self._close()
        elif tag in _HEADINGS or tag == "li":
            self.lines.marker = ""
        elif tag in _LISTS and self._lists:
            self._lists.pop()
        elif tag in ("td", "th") and self._tables:
            self._end_cell()
        elif tag in ("tr", "thead", "table") and self._tables:
            self._end_row()
            if tag == "table":
                self._tables.pop()
        self._separate(tag)

    def data(self, text: str) -> None:
        if self._dropped:
            return
        if self._preformatted:
            self._code.append(text)
            return
        self.lines.space |= text[:1].isspace()
        if words := " ".join(text.split()):
            self.lines.write(words.replace("|", r"\|") if self._in_cell() else words)
            self.lines.space = text[-1].isspace()

    def close(self) -> None:
        """lxml calls it at the end."""

    def _in_cell(self) -> bool:
        return bool(self._tables) and self._tables[-1].in_cell

    def _separate(self, tag: str) -> None:
        if tag in _SPACED:
            self.lines.space = True
        elif tag in _PARAGRAPHS or tag in _LINES or tag in _LISTS:
            if self._in_cell() and tag != "table":
                self.lines.space = True
            else:
                is_close = tag in _LINES or self._lists
                self.lines.breaks = max(self.lines.breaks, 1 if is_close else 2)

    def _open(self, opening: str, closing: str) -> None:
        if len(self._marks) >= _MAX_DEPTH:
            opening = ""
        self._marks.append((self.lines.length, opening, closing))
        self.lines.opening += opening

    def _close(self) -> None:
        began, opening, closing = self._marks.pop()
        if self.lines.length > began:
            self.lines.attach(closing)
        else:
            self.lines.opening = self.lines.opening.removesuffix(opening)

    def _end_code(self) -> None:
        code = "".join(self._code).strip("\r\n").rstrip()
        self._code.clear()
        if self._in_cell():
            self.data(f" {code} ")
        elif code:
            self._separate("pre")
            self.lines.write(f"```\n{code}\n```")
            self._separate("pre")

    def _start_item(self) -> None:
        number = self._lists[-1] if self._lists else None
        if number is not None:
            self._lists[-1] = number + 1
        indent = "" if self._in_cell() else "  " * min(len(self._lists) - 1, _MAX_DEPTH)
        self.lines.marker = indent + ("- " if number is None else f"{number}. ")

    def _start_cell(self, tag: str, attributes: Mapping[str, str]) -> None:
        table = self._tables[-1]
        if not table.cells:
            self.lines.write("|")
        while table.filled_until.get(table.cells, 0) > table.rows:
            table.cells += 1
            self.lines.attach(" |")
        table.in_cell = True
        table.span = min(_number(attributes.get("colspan"), 1) or 1, _MAX_COLUMNS)
        for column in range(table.cells, min(table.cells + table.span, _MAX_COLUMNS)):
            table.filled_until[column] = table.rows + _number(attributes.get("rowspan"), 1)
        table.cells += table.span
        table.only_headers &= tag == "th"
        self.lines.space = True

    def _end_cell(self) -> None:
        table = self._tables[-1]
        table.in_cell = False
        self.lines.attach(" |" * table.span)

    def _end_row(self) -> None:
        table = self._tables[-1]
        if table.cells:
            if table.only_headers and not table.rows:
                self.lines.attach("\n|" + " --- |" * table.cells)
            self._tables[-1] = _Table(rows=table.rows + 1, filled_until=table.filled_until)


def _number(text: str | None, default: int) -> int:
    return int(text) if text and _NUMBER.fullmatch(text) else default
