"""The blocking entry points, for worker threads."""

import gc
import logging
import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tareas_workers import event_loop
from tareas_workers.model.conversation import ModelError, Reply, Tool, Turn

if TYPE_CHECKING:
    from tareas_workers.model.agent import StepAgent

log = logging.getLogger(__name__)

# By process id, because a fork can inherit a lock that is held.
_loading: dict[int, threading.Lock] = {}


def ask(
    model: str,
    instructions: str,
    prompt: str,
    turns: Sequence[Turn],
    tools: Sequence[Tool],
    *,
    timeout: float,
    stop: threading.Event,
    mask: Callable[[str], str],
) -> Reply:
    """Replay `turns` and make one request for the next reply. Raises ModelError or Stopped."""
    try:
        agent = _load(model)
    except ModelError as error:
        raise ModelError(mask(str(error))) from None

    from tareas_workers.model import agent as stepping
    from tareas_workers.model import failures, replay, replies

    history = replay.history(prompt, turns)
    try:
        response = event_loop.run(
            stepping.step(agent, instructions, history, tools), timeout=timeout, stop=stop
        )
    except event_loop.Stopped:
        raise
    except Exception as error:
        # The cause is left out because a logged traceback would show it unmasked.
        raise failures.explain(error, model, timeout, mask) from None
    return replies.read(response, mask)


def warm(model_name: str | None) -> None:
    """Pay for the imports before the first run does. Sends nothing and never raises."""
    if not model_name or model_name == "script":
        return
    try:
        _load(model_name)
        # The libraries' objects live for good, and every full collection would walk them again.
        gc.freeze()
    except Exception as error:
        log.debug("%s is not ready (%s); a run that uses it will say why", model_name, type(error).__name__)


def _load(model: str) -> "StepAgent":
    provider, _, name = model.partition(":")
    if not provider or not name or provider == "test":
        raise ModelError(
            f'"{model}" is not a model name. Write provider:model, where the provider is '
            "anthropic, openai, openai-chat, ollama or another that Pydantic AI knows."
        )
    # Threads that import the same circular modules at once can see them half made.
    with _loading.setdefault(os.getpid(), threading.Lock()):
        os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
        os.environ.setdefault("PYDANTIC_AI_NO_BANNER", "1")
        from tareas_workers.model.agent import agent_for

        return agent_for(model)
