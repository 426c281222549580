"""A post as Telegram's text and entities. With no parse mode, nothing in the text can be markup."""

import re
from collections.abc import Iterator
from typing import Any

from tareas.channels.chat.interface import Post
from tareas.channels.content.blocks import Block, Piece, bold, plain, utf16_length
from tareas.channels.content.markup import GAP

Json = dict[str, Any]

MOST_ENTITIES = 100
_MOST_IN_A_ROW = 8
_KINDS = {"bold": "bold", "italic": "italic", "strike": "strikethrough", "code": "code"}
# Telegram drops or blanks these, which would hide part of a command. Surrogates cannot be encoded.
_UNSENDABLE = re.compile(r"[\x00-\x08\x0b-\x1f\u2028-\u202e\ud800-\udfff]")
# What Telegram makes tappable by itself, except inside code: names, commands, tags and addresses.
_TAPPABLE = re.compile(r"@.|(?<![A-Za-z0-9])/.|#\w|\$[A-Z]|\w\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d")


def content(post: Post) -> Json:
    text, entities = _bare(post) if post.form == "bare" else _layout(post, all_code=False)
    if len(entities) > MOST_ENTITIES and post.form == "literal":
        # Telegram ignores entities past its limit, and would make those words tappable. Send it all as code.
        text, entities = _layout(post, all_code=True)
    rows = [
        [
            {"text": sendable(button.label), "callback_data": button.data}
            for button in row[at : at + _MOST_IN_A_ROW]
        ]
        for row in post.buttons
        for at in range(0, len(row), _MOST_IN_A_ROW)
    ]
    return {
        # Telegram refuses an entity or a button for a local address. Left bare, it links what it can.
        "text": "\n\n".join(filter(None, [text, sendable(post.link or "")])),
        "entities": entities,
        "link_preview_options": {"is_disabled": True},
        "reply_markup": {"inline_keyboard": rows} if rows else None,
    }


def sendable(text: str) -> str:
    return _UNSENDABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def _bare(post: Post) -> tuple[str, list[Json]]:
    text = sendable(plain([Block(post.title), *post.blocks]))
    return re.sub(r"(?<![\w/:])[@/#](?=\w)|tg:", rf"\g<0>{GAP}", text), []


def _layout(post: Post, *, all_code: bool) -> tuple[str, list[Json]]:
    texts: list[str] = []
    entities: list[Json] = []
    offset = 0
    for block in (bold(post.title.strip()), *post.blocks):
        if block.spans:
            block = Block.of(map(_linkable, block.pieces()))
        elif not block.code:
            block = Block(block.text.replace("\r\n", "\n").strip())
        if not block.text.strip():
            continue
        whole = [(block.text, [{"type": "pre" if block.code else "code"}])]
        for piece, kinds in whole if block.code or all_code else _pieces(block):
            length = utf16_length(sendable(piece))
            entities += [kind | {"offset": offset, "length": length} for kind in kinds if piece.strip()]
            offset += length
        texts.append(sendable(block.text))
        offset += len("\n\n")
    return "\n\n".join(texts), entities


def _linkable(piece: Piece) -> Piece:
    """Telegram has no link for a mail address, and a name in a label would still be a mention."""
    if piece.url and (
        piece.url.lower().startswith("mailto:") or ("@" in piece.text and piece.text != piece.url)
    ):
        return Piece(Block.of([piece]).plain(), piece.styles)
    return piece


def _pieces(block: Block) -> Iterator[tuple[str, list[Json]]]:
    """The text in order, with each word that would be tappable as code, which cannot be inside a style."""
    for text, styles, url in block.pieces():
        kinds: list[Json] = [{"type": _KINDS[style]} for style in sorted(styles)]
        if url:
            yield text, [*kinds, {"type": "text_link", "url": url}]
            continue
        done = 0
        for word in () if "code" in styles else re.finditer(r"\S+", text):
            if _TAPPABLE.search(word[0]):
                yield text[done : word.start()], kinds
                yield word[0], [{"type": "code"}]
                done = word.end()
        yield text[done:], kinds
