"""Shorthand for the tests of `ask`."""

import threading
from collections.abc import Sequence
from typing import Any

import pytest

from tareas.config.settings import ModelTable
from tareas_workers import model
from tareas_workers.model import ModelCall, ModelError, Reply, Tool, Turn

CHAT = "openai-chat:gpt-4o"
RESPONSES = "openai:gpt-5.4"
ANTHROPIC = "anthropic:claude-sonnet-4-6"
# The client streams only from models that it knows can write at length.
ANTHROPIC_UNSTREAMED = "anthropic:unheard-of"
OLLAMA = "ollama:qwen3"

every_wire = pytest.mark.parametrize("name", [CHAT, RESPONSES, ANTHROPIC])
every_client = pytest.mark.parametrize("name", [CHAT, RESPONSES, ANTHROPIC, ANTHROPIC_UNSTREAMED, OLLAMA])

SECRET = 'hunter"2/é'
TERMINAL = Tool(
    "terminal",
    "Run a command.",
    {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
)


def ask(
    name: str,
    *turns: Turn,
    prompt: str = "Tidy up",
    tools: Sequence[Tool] = (TERMINAL,),
    timeout: float = 60,
    silence: float = 60,
    stop: threading.Event | None = None,
    prices: ModelTable | None = None,
    charged: list | None = None,
    **wanted: Any,
) -> Reply:
    return model.ask(
        name,
        ModelCall("Nobody is watching.", prompt, turns, tools, **wanted),
        prices=prices or ModelTable(),
        charge=(charged if charged is not None else []).append,
        timeout=timeout,
        silence=silence,
        stop=stop or threading.Event(),
        mask=lambda text: text.replace(SECRET, "***"),
    )


def failure(name: str, **options: Any) -> ModelError:
    with pytest.raises(ModelError) as raised:
        ask(name, **options)
    return raised.value
