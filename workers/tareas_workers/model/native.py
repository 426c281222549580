"""The stored form of a provider's reply. It outlives upgrades, so a change of shape needs a new version."""

import json
from collections.abc import Sequence

from pydantic_ai.messages import (
    ModelMessagesTypeAdapter,
    ModelResponse,
    ModelResponsePart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
)

from tareas_workers.model.conversation import Call, Reply

VERSION = 1

# Left to its first use, it is built again by every thread that gets there at once.
ModelMessagesTypeAdapter.rebuild()


def dump(response: ModelResponse) -> str:
    [stored] = ModelMessagesTypeAdapter.dump_python([response], mode="json", exclude_none=True)
    return json.dumps({"version": VERSION, "response": stored}, separators=(",", ":"))


def load(reply: Reply) -> ModelResponse:
    """The reply as its provider sent it or, failing that, as much as its text and calls tell."""
    response = _parse(reply.native)
    if response and [part.tool_name for part in response.tool_calls] == [call.tool for call in reply.calls]:
        return response
    return rebuild(reply.text, reply.calls)


def reasoning_in(reply: Reply) -> str:
    """As much of it as the provider showed. Only that can be passed on to another model."""
    return "".join(part.content for part in load(reply).parts if isinstance(part, ThinkingPart))


def rebuild(text: str, calls: Sequence[Call]) -> ModelResponse:
    parts: list[ModelResponsePart] = [TextPart(text)] if text else []
    # Replay gives each call an id, the same on every turn.
    parts += [ToolCallPart(call.tool, call.arguments or {}, tool_call_id="") for call in calls]
    return ModelResponse(parts)


def _parse(native: str) -> ModelResponse | None:
    try:
        stored = json.loads(native)
        if stored["version"] != VERSION:
            return None
        [message] = ModelMessagesTypeAdapter.validate_python([stored["response"]])
    except (ValueError, KeyError, TypeError):
        return None
    return message if isinstance(message, ModelResponse) else None
