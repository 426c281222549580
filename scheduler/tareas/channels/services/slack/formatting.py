"""A post as Slack's rich text, whose markup and mentions are elements that no text can make."""

import re
from typing import Any

from tareas.channels.chat.interface import Post
from tareas.channels.content.blocks import Block, Piece, bold, plain
from tareas.channels.content.markup import GAP, escape_html, without_mentions

Json = dict[str, Any]

# Even when escaped, far below the 4,000 that chat.update takes.
_MOST_NOTIFICATION = 200


def content(post: Post) -> Json:
    if post.form == "bare":
        text = without_mentions(plain([Block(post.title), *post.blocks, Block(post.link or "")]))
        return {"text": escape_html(text), "parse": "none", "link_names": False}
    return {"blocks": _blocks(post), "text": _notification(post), "parse": "none", "link_names": False}


def _blocks(post: Post) -> list[Json]:
    blocks = [
        _rich_text([_element(piece) for piece in block.pieces()], block.code)
        for block in (bold(post.title), *post.blocks)
        if block.text.strip()
    ]
    if post.link:
        blocks.append(_rich_text([{"type": "link", "url": post.link}]))
    for row_number, row in enumerate(filter(None, post.buttons)):
        buttons = [
            {
                "type": "button",
                "action_id": f"{row_number}.{number}",
                "text": {"type": "plain_text", "text": button.label.strip() or "…", "emoji": False},
                "value": button.data,
            }
            for number, button in enumerate(row)
        ]
        blocks.append({"type": "actions", "elements": buttons})
    return blocks or [_rich_text([{"type": "text", "text": "…"}])]


def _element(piece: Piece) -> Json:
    element: Json = {"type": "link", "url": piece.url} if piece.url else {"type": "text"}
    style = {"style": dict.fromkeys(sorted(piece.styles), True)} if piece.styles else {}
    return element | {"text": piece.text} | style


def _rich_text(elements: list[Json], code: bool = False) -> Json:
    kind = "rich_text_preformatted" if code else "rich_text_section"
    return {"type": "rich_text", "elements": [{"type": kind, "elements": elements}]}


def _notification(post: Post) -> str:
    text = re.sub(r"[ \t\r\n]+", " ", " ".join([post.title, *(block.text for block in post.blocks)]))
    text = text.strip() or "…"
    if len(text) > _MOST_NOTIFICATION:
        text = text[: _MOST_NOTIFICATION - 1] + "…"
    # Slack has no escape for emoji codes, bare links and @here, so a zero-width space breaks them.
    return escape_html(re.sub(r"([:@])(?=\S)", rf"\1{GAP}", text))
