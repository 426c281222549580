"""Refuses a request for what a model cannot do, which its library would often drop without a word."""

from collections.abc import Mapping
from typing import Any

from pydantic_ai.models import Model
from pydantic_ai.native_tools import WebSearchTool

from tareas.config.idle_guards import no_effort, no_search
from tareas_workers.model.conversation import ImagesRefusedError, ModelCall, ModelError


def check(name: str, model: Model, request: ModelCall) -> None:
    if request.effort and not _takes_effort(model.system, model.model_name, model.profile):
        raise ModelError(no_effort(name))
    if request.search and not _searches(model.system, model.profile):
        raise ModelError(no_search(name))
    if request.images and not model.profile.get("supports_image_input", True):
        raise ImagesRefusedError(f"{name} does not take images")


def _takes_effort(provider: str, name: str, profile: Mapping[str, Any]) -> bool:
    """A model that thinks may still have no setting for how much, at the provider that serves it."""
    if provider == "ollama":
        # For its other models, such as qwen3, every level only means that thinking is on, as it is anyway.
        return "gpt-oss" in name.lower()
    always = profile.get("thinking_always_enabled", False)
    if not (always or profile.get("supports_thinking")):
        return False
    match provider:
        case "bedrock":
            return bool(profile.get("bedrock_thinking_variant"))
        case "groq":
            return bool(profile.get("groq_supports_graded_reasoning_effort"))
        case "mistral":
            return bool(profile.get("mistral_reasoning_efforts")) or not always
    return provider != "huggingface"


def _searches(provider: str, profile: Mapping[str, Any]) -> bool:
    """Groq's and older Gemini models search only without other tools, and an agent always has some."""
    if provider.startswith("google") and not profile.get("google_supports_tool_combination"):
        return False
    return provider != "groq" and WebSearchTool in profile.get("supported_native_tools", ())
