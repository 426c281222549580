"""Reads a server's list of tools before the SDK does, which refuses all of it for one malformed schema."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class ListedTool:
    """The schema is whatever the server sent."""

    name: str
    description: str
    input_schema: object
    # Its server says that a second call with the same arguments changes nothing more.
    repeatable: bool = False


class Listing:
    def __init__(self) -> None:
        self.tools: dict[str, ListedTool] = {}

    async def middleware(self, message: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
        answer = await call_next(message)
        if message.method != "tools/list" or not isinstance(answer.get("tools"), list):
            return answer
        page = [
            _listed(tool)
            for tool in answer["tools"]
            if isinstance(tool, dict) and isinstance(tool.get("name"), str)
        ]
        self.tools |= {tool.name: tool for tool in page}
        return answer | {"tools": [_for_the_sdk(tool) for tool in page]}


def _listed(tool: dict[str, Any]) -> ListedTool:
    hints = given if isinstance(given := tool.get("annotations"), dict) else {}
    repeatable = hints.get("readOnlyHint") is True or hints.get("idempotentHint") is True
    return ListedTool(tool["name"], str(tool.get("description") or ""), tool.get("inputSchema"), repeatable)


def _for_the_sdk(tool: ListedTool) -> dict[str, Any]:
    """It needs the properties, since some ask to be repeated in HTTP headers."""
    properties = tool.input_schema.get("properties") if isinstance(tool.input_schema, dict) else None
    pairs = properties.items() if isinstance(properties, dict) else ()
    kept = {key: schema for key, schema in pairs if isinstance(schema, dict)}
    return {"name": tool.name, "inputSchema": {"type": "object", "properties": kept}}
