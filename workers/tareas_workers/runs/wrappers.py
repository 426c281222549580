"""Marks off text from outside, in tags that it cannot close."""

import re
from typing import Literal, get_args

from tareas.text import clip

Tag = Literal[
    "last_result",
    "your_note",
    "precheck_output",
    "precheck_changes",
    "earlier_precheck_output",
    "run_input",
    "earlier_conversation",
    "your_call",
    "your_answer",
    "command",
    "rule",
    "server_instructions",
    "owner_instructions",
    "folder_instructions",
    "skill",
]

_TAGS = "|".join(get_args(Tag))
_BLOCK = re.compile(rf"(<({_TAGS})\b[^\n]*>\n)(.*?)(\n</\2>)", re.DOTALL)
_LOOKS_LIKE_A_TAG = re.compile(rf"<(?=[\s/]{{0,20}}(?:{_TAGS})\b)", re.IGNORECASE)


def defused(text: str) -> str:
    return _LOOKS_LIKE_A_TAG.sub("&lt;", text)


def wrap(tag: Tag, text: str, **attributes: str) -> str:
    opening = " ".join([tag, *(f'{name}="{value}"' for name, value in attributes.items())])
    return f"<{opening}>\n{defused(text)}\n</{tag}>"


def clip_inside(blocks: str, length: int) -> str:
    return _BLOCK.sub(lambda block: f"{block[1]}{clip(block[3], length)}{block[4]}", blocks)
