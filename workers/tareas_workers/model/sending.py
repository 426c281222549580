"""Sends a run's conversation, in the form that providers expect, for one reply."""

import re
import warnings
from dataclasses import replace
from typing import cast

from pydantic_ai import ToolDefinition
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import (
    BinaryContent,
    InstructionPart,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.native_tools import WebSearchTool
from pydantic_ai.settings import ModelSettings

from tareas.config.providers import OPENAI
from tareas_workers.model import native
from tareas_workers.model.conversation import ModelCall, Reply
from tareas_workers.model.http_body import HttpBody, receiving
from tareas_workers.model.providers import is_chat

# Anthropic refuses a blank block of text, and several providers a message with no content.
_NO_OUTPUT = "(no output)"
_NO_ANSWER = "(no answer)"
_GO_ON = "Continue."
# Ollama's OpenAI endpoint samples at 1 unless told otherwise, at which small models garble their commands.
_OLLAMA_TEMPERATURE = 0.3
# Also as a gateway names them. The open gpt-oss models are served by others.
_SERVED_BY_OPENAI = re.compile(r"(openai/|ft:)?(gpt-(?!oss)|chatgpt|o\d)")

# Shortening changes a conversation on purpose, and the client's own way of going on is the right one.
warnings.filterwarnings("ignore", r".* rejected a replayed thinking block")


async def send(
    model: Model, request: ModelCall, body: HttpBody, paused: ModelResponse | None
) -> ModelResponse:
    # Strict mode rewrites a schema, and providers refuse many that MCP servers publish.
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=dict(tool.parameters),
            strict=False,
        )
        for tool in request.tools
    ]
    parameters = ModelRequestParameters(
        function_tools=tools,
        native_tools=[WebSearchTool()] if request.search else [],
        instruction_parts=_instruction_parts(model, request),
    )
    settings: ModelSettings = {"cache": True}
    if request.effort:
        settings["thinking"] = request.effort
    if request.effort and model.system == "openrouter":
        # Without this it ignores what a model cannot take.
        settings |= cast(ModelSettings, {"openrouter_provider": {"require_parameters": True}})
    if request.effort and model.system == "ollama":
        # The library does not know that Ollama takes it, and would drop it.
        settings |= cast(ModelSettings, {"openai_reasoning_effort": request.effort})
    if request.search:
        settings["citations"] = True
    if model.system == "ollama":
        settings["temperature"] = _OLLAMA_TEMPERATURE
    if _takes_store(model):
        settings |= cast(ModelSettings, {"openai_store": False})
    # Where the SDK's client has the attribute it is set there, since this copies the client for each request.
    # These two providers warn of the setting, and their clients do not retry.
    if not hasattr(getattr(model, "client", None), "max_retries") and model.system not in (
        "bedrock",
        "huggingface",
    ):
        settings["max_retries"] = 0
    receiving.set(body)
    messages = [*_history(request), *([paused] if paused else [])]
    async with body.listening():
        if not _streams_unheard(model):
            return await model_request(
                model, messages, model_settings=settings, model_request_parameters=parameters
            )
        async with model_request_stream(
            model, messages, model_settings=settings, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                body.hear(repr(event).encode())
        return stream.get()


def _streams_unheard(model: Model) -> bool:
    """Claude's replies on Bedrock are streamed through boto3, so our HTTP client hears nothing of them."""
    return model.system == "bedrock" and bool(model.profile.get("anthropic_max_output_tokens"))


def _instruction_parts(model: Model, request: ModelCall) -> list[InstructionPart]:
    text, end = request.instructions, request.lasting
    # Only these must be told where to cache. Some other servers refuse a second system message.
    if not end or model.system not in ("anthropic", "bedrock"):
        return [InstructionPart(text)]
    return [InstructionPart(text[:end]), InstructionPart(text[end:].lstrip(), dynamic=True)]


def _takes_store(model: Model) -> bool:
    """OpenAI keeps a request unless told not to, but some chat servers refuse unknown fields."""
    if not is_chat(model):
        # Only the client of the Responses API reads the setting.
        return True
    at_openai = (model.base_url or "").startswith(OPENAI.public_url)
    return at_openai or (model.system == "openai" and bool(_SERVED_BY_OPENAI.match(model.model_name)))


def _history(request: ModelCall) -> list[ModelMessage]:
    messages: list[ModelMessage] = [ModelRequest([UserPromptPart(request.prompt)])]
    ids: set[str] = set()
    for number, turn in enumerate(request.turns):
        response = _response(turn.reply)
        parts: list[ModelRequestPart] = []
        for position, (call, result) in enumerate(zip(response.tool_calls, turn.results, strict=True)):
            # Some local servers give every call the same id, or none.
            if not call.tool_call_id or call.tool_call_id in ids:
                call.tool_call_id = f"tareas_{number}_{position}"
            ids.add(call.tool_call_id)
            text = result if result.strip() else _NO_OUTPUT
            images = [
                BinaryContent(it.data, media_type=it.media_type) for it in turn.images.get(position, ())
            ]
            parts.append(
                ToolReturnPart(call.tool_name, [text, *images] if images else text, call.tool_call_id)
            )
        if turn.remark or not parts:
            parts.append(UserPromptPart(turn.remark or _GO_ON))
        messages += [response, ModelRequest(parts)]
    return messages


def _response(reply: Reply) -> ModelResponse:
    response = native.load(reply)
    parts = [part for part in response.parts if not isinstance(part, TextPart) or part.content.strip()]
    if not reply.calls and not any(isinstance(part, TextPart) for part in parts):
        return native.rebuild(_NO_ANSWER, ())
    return replace(response, parts=parts)
