"""Turns a model's name and the environment into a client that never retries by itself."""

import functools
import inspect
import json
import os
from typing import Any

from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider, infer_provider_class

from tareas_workers.model import clients
from tareas_workers.model.access import Access, access_to
from tareas_workers.model.conversation import ModelError
from tareas_workers.model.extras import install_command


def is_chat(model: Model) -> bool:
    """Whether it speaks OpenAI's chat format. An `isinstance` would import that SDK for every provider."""
    return hasattr(model, "validate_completion")


def model_named(model: str) -> Model:
    return _connect(model, access_to(model), os.getpid())


@functools.lru_cache(maxsize=64)
def _connect(model: str, access: Access, pid: int) -> Model:
    name = model.partition(":")[0]
    try:
        provider = _provider(name, access, pid)
        connected = infer_model(model, lambda _: provider)
    except Exception as error:
        raise ModelError(f"{model} cannot be used: {_cause(name, error)}") from None
    if is_chat(connected):
        _accept_sloppy_calls(connected)
    if hasattr(provider.client, "max_retries"):
        provider.client.max_retries = 0
    if name == "bedrock":
        events = provider.client.meta.events
        events.unregister("needs-retry.bedrock-runtime", unique_id="retry-config-bedrock-runtime")
    return connected


def _cause(provider: str, error: Exception) -> str:
    if isinstance(error, ImportError) and (command := install_command(provider)):
        return f"its library is not installed. Run `{command}` on each worker, and restart it."
    if provider == "bedrock" and "region_name" in str(error):
        return "it needs AWS_REGION in the worker's environment."
    # Pydantic AI names the variable or the package, then suggests its made-up test model.
    return " ".join(str(error).partition(" or pass it")[0].split())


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
    given: dict[str, Any] = {"base_url": access.url, "api_key": access.key} if access.url else {}
    if name == "huggingface":
        from huggingface_hub import set_async_client_factory

        set_async_client_factory(functools.partial(clients.as_httpx, pid))
    elif name == "bedrock":
        # The other AWS tools read this variable, and boto3 only AWS_DEFAULT_REGION.
        given["region_name"] = os.environ.get("AWS_REGION") or None
    elif name in ("cohere", "groq"):
        given["http_client"] = clients.as_httpx(pid)
    elif "/" not in name and "http_client" in inspect.signature(build).parameters:
        given["http_client"] = clients.shared(pid)
    provider: Provider[Any] = build(**given) if given else infer_provider(name)
    return provider
