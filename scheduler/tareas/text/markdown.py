"""Reads the Markdown that models write. No raw HTML, image or script link survives it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from tareas.text.display import prose

if TYPE_CHECKING:
    from markdown_it.token import Token

# Laying out more would take seconds.
_LONGEST = 100_000
_BARE_ADDRESS = re.compile(r"""(\bhttps?://(?:[^\s<>()"\\。、，（）]|\([^\s<>()"]*\))+(?<![.,;:!?'’”»]))""")
_LIKE_AN_ADDRESS = re.compile(r"://|^[\w.-]+\.[a-z]{2,}(/\S*)?$", re.IGNORECASE)


def file_addresses(run_address: str, names: Iterable[str]) -> dict[str, str]:
    return {name: f"{run_address}/files/{quote(name, safe='')}" for name in names}


def tokens_of(text: str, files: Mapping[str, str] | None = None) -> "list[Token]":
    """Empty for a text that is to be shown as it was written. `files` has the addresses of attached files."""
    from tareas.text.markdown_parser import Parser

    tokens = Parser(prose(text), files or {}).tokens() if len(text) <= _LONGEST else []
    names = {address: name for name, address in (files or {}).items()}
    for token in tokens:
        if token.type == "list_item_open" and token.info:
            # A browser would number the items by itself.
            token.attrs["value"] = int(token.info)
        elif token.type == "fence" and len(token.info.split()) > 1:
            # That is more than the name of a language.
            token.content, token.info = f"{token.info.strip()}\n{token.content}", ""
        elif token.children:
            token.children = list(_with_labels(token.children, names))
    return tokens


def to_html(text: str, files: Mapping[str, str] | None = None) -> str:
    """Empty for a text that is to be shown as it was written."""
    from markdown_it import MarkdownIt

    tokens, writer = tokens_of(text, files), MarkdownIt("commonmark", {"breaks": True})
    for token in tokens:
        if token.children:
            token.children = list(_with_links(_with_targets(token.children, (files or {}).values())))
    html: str = writer.renderer.render(tokens, writer.options, {})
    return html


def to_words(text: str) -> str:
    """On one line and without its marks, for a listing."""

    def words(token: "Token") -> str:
        if token.children:
            return "".join(" " if each.type.endswith("break") else each.content for each in token.children)
        return token.info + token.markup if "value" in token.attrs else token.content

    return re.sub(r"[ \t\n]+", " ", " ".join(map(words, tokens_of(text))) or prose(text)).strip()


def may_mislead(label: str, url: str) -> bool:
    """Whether a link's words name another address than the one that it leads to."""
    target = url.partition(":")[2].lstrip("/")
    return bool(_LIKE_AN_ADDRESS.search(label)) and _site(label) not in (_site(url), _site(target))


def _site(address: str) -> str:
    return unquote(address).removeprefix("www.").rstrip("/")


def _with_labels(inline: "list[Token]", file_names: Mapping[str, str]) -> "Iterator[Token]":
    """An image of an attached file becomes a link to it, and a link without words gets its target's."""
    from markdown_it.token import Token

    for token, following in pairwise([*inline, Token("text", "", 0)]):
        # Decoding an address can spell what `prose` had removed.
        token.content = prose(token.content)
        if token.type == "text" and following.attrs.get("href") in file_names:
            token.content = token.content.removesuffix("!")
        yield token
        if token.type == "link_open" and following.type == "link_close":
            address = str(token.attrs["href"])
            yield Token("text", "", 0, content=prose(file_names.get(address, address)))


def _with_targets(inline: "list[Token]", files: Collection[str]) -> "Iterator[Token]":
    """Gives the address after a link that may mislead, since a phone does not show where one leads."""
    from markdown_it.token import Token

    start = 0
    for place, token in enumerate(inline):
        yield token
        if token.type == "link_open":
            start = place
        elif token.type == "link_close":
            label, url = (
                "".join(each.content for each in inline[start:place]),
                str(inline[start].attrs["href"]),
            )
            if url not in files and may_mislead(label.strip(), url):
                yield Token("text", "", 0, content=f" ({url})")


def _with_links(inline: "Iterable[Token]") -> "Iterator[Token]":
    """Makes a link of each bare address."""
    from markdown_it.common.normalize_url import normalizeLink
    from markdown_it.token import Token

    in_link = False
    for token in inline:
        in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        if token.type != "text" or in_link:
            yield token
            continue
        for number, piece in enumerate(_BARE_ADDRESS.split(token.content)):
            words = Token("text", "", 0, content=piece)
            if number % 2:
                yield Token("link_open", "a", 1, attrs={"href": normalizeLink(piece)})
                yield from (words, Token("link_close", "a", -1))
            else:
                yield words
