"""A page as Markdown: what a person would see, with the content first and the menus last."""

import re
from contextlib import suppress
from urllib.parse import urljoin

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser, LexborNode

_UNSEEN = (
    "script, style, template, title, iframe, noembed, noframes, datalist, dialog:not([open]),"
    " [hidden]:not([hidden=until-found i]), input[type=hidden i]"
)
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_MENUS = "nav, [role=navigation], [role=menubar], [role=banner]"
_CONTENT = "main, [role=main]"
_EMPHASIS = ["b", "strong", "i", "em", "u", "mark"]
_LONGEST_LINK = 4000
# The converter drops what lies deeper than it is told, and unclosed tags nest without end.
_DEEPEST = 200
_FEW_LETTERS = 60
_SCRIPTED = "[This page has scripts and little or no text. Scripts are not run, so a browser may show more.]"
_OPTIONS = ConversionOptions(
    bullets="-",
    autolinks=False,
    compact_tables=True,
    extract_metadata=False,
    max_depth=2 * _DEEPEST,
    preprocessing=PreprocessingOptions(enabled=False),
    expand_abbreviations=False,
)


def read(html: bytes, address: str) -> str:
    page = LexborHTMLParser(html.decode())
    title = " ".join(found.text().split()) if (found := page.css_first("head title")) else ""
    if (body := page.body) is None:
        return title
    has_scripts = page.css_first("script") is not None
    _show_as_seen(page, body, address)
    menus = _take_menus(body)
    content = _markdown(body.html or "")
    body.strip_tags(["noscript"])
    is_scripted = has_scripts and len("".join(body.text().split())) < _FEW_LETTERS
    parts = (title, content, _SCRIPTED if is_scripted else "", menus and f"[Menus]\n\n{menus}")
    return "\n\n".join(filter(None, parts))


def fragment_text(html: str, address: str) -> str:
    page = LexborHTMLParser(f"<body>{html}")
    assert page.body is not None
    _show_as_seen(page, page.body, address)
    return _markdown(page.body.html or "")


def absolute(base: str, link: str) -> str:
    """Empty for a link that nobody could follow, such as a script or inline data."""
    with suppress(ValueError):
        url = urljoin(base, link.strip()).replace(" ", "%20")
        if len(url) <= _LONGEST_LINK and url.lower().startswith(("http:", "https:", "mailto:", "tel:")):
            return url
    return ""


def _markdown(html: str) -> str:
    # The converter keeps the source's line ends, which a browser shows only in <pre>.
    html = re.sub(r"(?s)(<pre\b.*?</pre>)|(?:\s|&nbsp;)+", lambda found: found[1] or " ", html)
    return (convert(html, _OPTIONS).content or "").strip()


def _show_as_seen(page: LexborHTMLParser, body: LexborNode, address: str) -> None:
    if base := page.css_first("base[href]"):
        address = absolute(address, base.attributes["href"] or "") or address
    hidden = [node for node in body.css("[style]") if _HIDING_STYLE.search(node.attributes["style"] or "")]
    for node in hidden:
        node.attrs["hidden"] = ""
        del node.attrs["style"]
    _flatten_below(body, _DEEPEST)
    for node in _inside(body, "img, svg, input, [aria-label], [title]"):
        if "hidden" not in node.attributes and (label := _label_of(node)) is not None:
            _replace_content(node, label)
    for node in _inside(body, _UNSEEN):
        node.decompose()
    for node in body.css("a"):
        link = node.attributes.get("href") or "#"
        if not link.startswith("#") and node.text(strip=True) and (url := absolute(address, link)):
            node.attrs["href"], node.attrs["title"] = url, ""
            del node.attrs["title"]
        else:
            node.unwrap(delete_empty=True)
    # Without the mark, 10² reads as 102.
    for node in body.css("sup"):
        node.insert_before("^")
    body.unwrap_tags(_EMPHASIS, delete_empty=True)


def _inside(body: LexborNode, selector: str) -> list[LexborNode]:
    """The innermost come first, so that changing one never touches a node that is already gone."""
    found = {node.mem_id: node for node in body.css(selector) if node.mem_id != body.mem_id}
    return list(reversed(found.values()))


def _label_of(node: LexborNode) -> str | None:
    """The words for an icon, an image or a control. None if the element has words of its own."""
    said = {name: " ".join((value or "").split()) for name, value in node.attributes.items()}
    if node.tag == "input":
        if said.get("type") in ("checkbox", "radio"):
            return "[x] " if "checked" in said else "[ ] "
        return f" {said.get('value', '')} " if said.get("type") in ("submit", "button") else ""
    label = said.get("alt") or said.get("aria-label") or said.get("title")
    if node.tag == "svg":
        label = label or (title.text(strip=True) if (title := node.css_first("title")) else "")
    elif node.tag == "iframe" or re.search(r"[^\s\ue000-\uf8ff]", node.text()):
        # An icon font's letters are in the private range.
        return None
    return f" (image: {label}) " if label else ""


def _replace_content(node: LexborNode, text: str) -> None:
    if node.tag in ("img", "svg", "input"):
        node.replace_with(text)
    else:
        node.insert_child(text)


def _flatten_below(body: LexborNode, depth: int) -> None:
    level = [body]
    for _ in range(depth):
        level = [child for node in level for child in node.iter()]
    for node in level:
        for unseen in _inside(node, _UNSEEN):
            unseen.decompose()
        node.replace_with(node.text(separator=" "))


def _take_menus(body: LexborNode) -> str:
    """Takes out the marked menus, and whatever is mostly links and stands before the content."""
    before = []
    node = body.css_first(_CONTENT) or body.css_first("h1")
    while node is not None and node.mem_id != body.mem_id:
        sibling = node.prev
        while sibling is not None:
            before.append(sibling)
            sibling = sibling.prev
        node = node.parent
    taken = [_taken(node) for node in before if node.is_element_node and _is_mostly_links(node)]
    taken += [_taken(node) for node in _inside(body, _MENUS) if not node.css_first(f"h1, {_CONTENT}")]
    return _markdown("".join(reversed(taken)))


def _is_mostly_links(node: LexborNode) -> bool:
    links = node.css("a")
    return len(links) > 3 and 2 * sum(len(link.text(strip=True)) for link in links) > len(
        node.text(strip=True)
    )


def _taken(node: LexborNode) -> str:
    html = f"<div>{node.html}</div>"
    node.decompose()
    return html
