"""Turns a model's name and the environment into a client that never retries by itself."""

import functools
import inspect
import json
import os
from dataclasses import dataclass, field
from typing import Any

import httpx2
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from tareas_workers import proxies
from tareas_workers.model.conversation import ModelError
from tareas_workers.model.http_body import keep_body

PREFIXES = {
    "anthropic": "ANTHROPIC",
    "ollama": "OLLAMA",
    "openai": "OPENAI",
    "openai-chat": "OPENAI",
    "openai-responses": "OPENAI",
}
PUBLIC_URLS = {"ANTHROPIC": "https://api.anthropic.com", "OPENAI": "https://api.openai.com/v1"}


@dataclass(frozen=True)
class Access:
    """Empty for the providers that are left to read their own variables."""

    url: str = ""
    key: str = field(default="", repr=False)


def access_to(model: str) -> Access:
    prefix = PREFIXES.get(model.partition(":")[0])
    if prefix is None:
        return Access()
    # Compose and systemd pass an unset variable as an empty one, which the SDKs take at its word.
    url = os.environ.get(f"{prefix}_BASE_URL", "").strip()
    key = os.environ.get(f"{prefix}_API_KEY", "").strip()
    if prefix == "OLLAMA" and not url:
        raise ModelError(f"{model} needs OLLAMA_BASE_URL, such as http://localhost:11434/v1.")
    if not key and (prefix == "ANTHROPIC" or not url):
        local = ", or OPENAI_BASE_URL for a local server" if prefix == "OPENAI" else ""
        raise ModelError(f"{model} needs {prefix}_API_KEY in the worker's environment{local}.")
    if url and not url.lower().startswith(("http://", "https://")):
        raise ModelError(f"{model} needs {prefix}_BASE_URL to start with http:// or https://.")
    if not (key.isascii() and key.isprintable()):
        raise ModelError(f"{model} cannot use {prefix}_API_KEY: it holds a character that no key has.")
    # Local servers want no key, but the OpenAI SDK insists on one.
    return Access(url or PUBLIC_URLS[prefix], key or "no-key")


def is_hosted(model: str) -> bool:
    return access_to(model).url.rstrip("/") in PUBLIC_URLS.values()


def is_chat(model: Model) -> bool:
    """Whether it speaks OpenAI's chat format. An `isinstance` would import that SDK for every provider."""
    return hasattr(model, "validate_completion")


def model_named(model: str) -> Model:
    return _connect(model, access_to(model), os.getpid())


@functools.lru_cache(maxsize=64)
def _connect(model: str, access: Access, pid: int) -> Model:
    try:
        provider = _provider(model.partition(":")[0], access, pid)
        connected = infer_model(model, lambda _: provider)
    except Exception as error:
        # Pydantic AI names the variable or the package, then suggests its made-up test model.
        cause = " ".join(str(error).partition(" or pass it")[0].split())
        raise ModelError(f"{model} cannot be used: {cause}") from None
    if is_chat(connected):
        _accept_sloppy_calls(connected)
    if hasattr(provider.client, "max_retries"):
        provider.client.max_retries = 0
    return connected


def _accept_sloppy_calls(chat_model: Any) -> None:
    """Small servers leave out a call's id or type, and send its arguments as an object.

    Wraps the hook instead of overriding it, because each chat provider has a subclass of its own.
    """
    validate = chat_model.validate_completion

    def repair_and_validate(completion: Any) -> Any:
        for choice in completion.choices or []:
            for call in choice.message.tool_calls or []:
                call.id = getattr(call, "id", None) or ""
                call.type = getattr(call, "type", None) or "function"
                function = getattr(call, "function", None)
                if function and not isinstance(arguments := getattr(function, "arguments", None), str):
                    function.arguments = "" if arguments is None else json.dumps(arguments)
        return validate(completion)

    chat_model.validate_completion = repair_and_validate


def _provider(name: str, access: Access, pid: int) -> Provider[Any]:
    build: Any = infer_provider_class(name)
    if access.url:
        provider: Provider[Any] = build(
            base_url=access.url, api_key=access.key, http_client=_http_client(pid)
        )
    elif "/" not in name and "http_client" in inspect.signature(build).parameters:
        provider = build(http_client=_http_client(pid))
    else:
        provider = infer_provider(name)
    return provider


@functools.cache
def _http_client(pid: int) -> httpx2.AsyncClient:
    """One for each process: a forked child must not write to its parent's connections."""
    return proxies.http_client(
        # The caller's deadline bounds the request as a whole.
        timeout=httpx2.Timeout(None, connect=15),
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=32),
        event_hooks={"response": [keep_body]},
    )
