"""Turns a server's answer to a call into text and images for the model."""

import base64
import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tareas_workers.model import Image, images

if TYPE_CHECKING:
    from mcp import MCPError
    from mcp.types import CallToolResult, ContentBlock


@dataclass(frozen=True)
class ToolResult:
    text: str
    failed: bool
    images: tuple[Image, ...] = ()


MALFORMED = ToolResult("The server's answer is malformed. The call may have taken effect.", failed=True)


def from_result(result: "CallToolResult") -> ToolResult:
    shown: list[Image] = []
    pieces = [_image_in(block, shown) or _text_of(block) for block in result.content]
    structured = result.structured_content
    if structured is not None and not _said_in(pieces, structured):
        pieces.append(json.dumps(structured, ensure_ascii=False))
    return ToolResult("\n".join(pieces), result.is_error, tuple(shown))


def from_error(error: "MCPError") -> ToolResult:
    # The SDK puts these words in the server's mouth when it cannot read an answer.
    if error.message.startswith(
        ("Failed to parse JSON response", "Failed to parse SSE", "Unexpected content type")
    ):
        return MALFORMED
    data = "" if error.data in (None, "") else f"\n{json.dumps(error.data, ensure_ascii=False)}"
    return ToolResult(f"{error.message} (code {error.code}){data}", failed=True)


def _image_in(block: "ContentBlock", shown: list[Image]) -> str | None:
    """Adds the block's image to `shown`, and returns the text that stands for it."""
    if block.type == "image":
        encoded = block.data
    elif block.type == "resource" and (block.resource.mime_type or "").startswith("image/"):
        encoded = getattr(block.resource, "blob", "")
    else:
        return None
    if not encoded:
        return None
    if len(shown) == images.MOST_IN_A_RESULT:
        return f"[An image is left out. A result can have {images.MOST_IN_A_RESULT}.]"
    try:
        shown.append(images.prepare(base64.b64decode(encoded)))
    except images.ImageError as error:
        return f"[{error}]"
    except ValueError:
        return "[An image is left out, because it is not in base64.]"
    return shown[-1].label


def _text_of(block: "ContentBlock") -> str:
    if block.type == "text":
        return block.text
    if block.type == "resource_link":
        return f"[link to {block.uri}]"
    if block.type == "resource":
        return getattr(block.resource, "text", f"[binary content of {block.resource.uri} left out]")
    return f"[{block.type} left out]"


def _said_in(pieces: list[str], structured: Any) -> bool:
    if not pieces:
        return False
    parsed = [_parsed(piece) for piece in pieces]
    said = [*pieces, *parsed, pieces, parsed, "\n".join(pieces), {}]
    # Servers wrap what is not an object as {"result": ...}, and send a list as one piece for each item.
    unwrapped = list(structured.values()) if isinstance(structured, dict) and len(structured) == 1 else []
    return any(value in said for value in (structured, *unwrapped))


def _parsed(piece: str) -> object:
    try:
        return json.loads(piece)
    except (ValueError, RecursionError):
        return piece
