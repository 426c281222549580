"""The address and the key that this process has for a model."""

import os
import re
from dataclasses import dataclass, field

from tareas.config import key_file
from tareas.config.providers import VARIABLES
from tareas_workers.model.conversation import ModelError

EXTRAS = ("bedrock", "cohere", "google", "groq", "huggingface", "mistral")

# A server of one's own can speak these formats. Ollama also speaks Anthropic's.
_OPEN_FORMATS = (
    "anthropic",
    "litellm",
    "ollama",
    "openai",
    "openai-chat",
    "openai-compatible",
    "openai-responses",
)
# Only their makers serve these models, whatever gateway is in between. Others serve the open gpt-oss.
_CLOSED_MODEL = re.compile(r"([\w.-]+/)?(claude-(opus|sonnet|haiku|\d)|gemini-\d|gpt-\d|o\d(-|$))")


@dataclass(frozen=True)
class Access:
    """Empty for the providers that are left to read their own variables."""

    url: str = ""
    key: str = field(default="", repr=False)


def access_to(model: str) -> Access:
    names = VARIABLES.get(model.partition(":")[0])
    if names is None:
        return Access()
    url, key = _value(names.url), _value(names.key) or _value(names.other_key)
    if not url and not names.public_url:
        raise ModelError(f"{model} needs {names.url}, such as http://localhost:11434/v1.")
    if not key and not (names.may_be_local and url):
        local = f", or {names.url} for a local server" if names.may_be_local else ""
        raise ModelError(f"{model} needs {names.key} in the worker's environment or {key_file.NAME}{local}.")
    if url and not url.lower().startswith(("http://", "https://")):
        raise ModelError(f"{model} needs {names.url} to start with http:// or https://.")
    if not (key.isascii() and key.isprintable()):
        raise ModelError(f"{model} cannot use {names.key}: it holds a character that no key has.")
    # Local servers want no key, but the OpenAI SDK insists on one.
    return Access(url or names.public_url, key or "no-key")


def _value(variable: str) -> str:
    # Compose and systemd pass an unset variable as an empty one, which the SDKs take at its word.
    return os.environ.get(variable, "").strip()


def is_ollama(model: str) -> bool:
    provider = model.partition(":")[0]
    return provider == "ollama" or (provider in _OPEN_FORMATS and ":11434" in access_to(model).url)


def is_hosted(model: str) -> bool:
    """Whether a service runs the model, which refuses a long prompt and never cuts it."""
    provider, _, name = model.partition(":")
    if provider not in _OPEN_FORMATS:
        return True
    url = access_to(model).url
    # Ollama's docs suggest copying a model to such a name.
    if not is_ollama(model) and _CLOSED_MODEL.match(name):
        return True
    return any(names.public_url and url.startswith(names.public_url) for names in VARIABLES.values())
