"""Turns a server's answer to a call into text for the model."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mcp import MCPError
    from mcp.types import CallToolResult, ContentBlock


@dataclass(frozen=True)
class ToolResult:
    text: str
    failed: bool


def from_result(result: "CallToolResult", output_schema: object) -> ToolResult:
    pieces = [_text_of(block) for block in result.content]
    structured = result.structured_content
    if structured is not None and not _said_in(pieces, structured):
        pieces.append(json.dumps(structured, ensure_ascii=False))
    if not result.is_error and (fault := _fault_in(structured, output_schema)):
        # The model must not take this for a call that did nothing, and make it again.
        pieces.insert(0, f"The call ran, but its result does not fit the tool's output schema: {fault}")
        return ToolResult("\n".join(pieces), failed=True)
    return ToolResult("\n".join(pieces), failed=result.is_error)


def from_error(error: "MCPError") -> ToolResult:
    data = "" if error.data in (None, "") else f"\n{json.dumps(error.data, ensure_ascii=False)}"
    return ToolResult(f"{error.message} (code {error.code}){data}", failed=True)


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


def _fault_in(structured: Any, schema: object) -> str | None:
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    if not isinstance(schema, dict):
        return None
    try:
        validator = validators.validator_for(schema, default=Draft202012Validator)
        # Without a registry of its own, jsonschema fetches any address that a $ref names.
        error = exceptions.best_match(validator(schema, registry=Registry()).iter_errors(structured))
    except Exception:
        # A schema that is itself broken says nothing against the result.
        return None
    if error is None:
        return None
    if structured is None:
        return "it has no structured content."
    # Not error.message, which quotes a value of any length.
    return f'{error.json_path} breaks the rule "{error.validator}".'
