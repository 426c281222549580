"""Turns a run's stored turns into the conversation that a provider expects."""

from collections.abc import Sequence

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelRequestPart, ToolReturnPart, UserPromptPart

from tareas_workers.model import native
from tareas_workers.model.conversation import Turn

GO_ON = "Continue."
# Anthropic refuses an empty block of text.
NOTHING = "(no output)"


def history(prompt: str, turns: Sequence[Turn]) -> list[ModelMessage]:
    messages: list[ModelMessage] = [ModelRequest([UserPromptPart(prompt)])]
    ids: set[str] = set()
    for number, turn in enumerate(turns):
        response = native.load(turn.reply)
        results: list[ModelRequestPart] = []
        for position, (call, result) in enumerate(zip(response.tool_calls, turn.results, strict=True)):
            # Some local servers give every call the same id, or none.
            if not call.tool_call_id or call.tool_call_id in ids:
                call.tool_call_id = f"tareas_{number}_{position}"
            ids.add(call.tool_call_id)
            results.append(ToolReturnPart(call.tool_name, result or NOTHING, call.tool_call_id))
        # Given a conversation that ends in a reply, the agent would hand that reply back without asking.
        messages += [response, ModelRequest(results or [UserPromptPart(GO_ON)])]
    return messages
