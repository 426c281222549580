"""Settings that look like a guard and would guard nothing."""

from collections.abc import Iterator

from tareas.config import outside_agents, prices, secrets
from tareas.config.settings import Settings
from tareas.task.definition import Options
from tareas.task.engines import engine_of

# The options that `faults` looks at, for a task that is no script of several commands.
OPTIONS = {
    "model",
    "fallback_models",
    "effort",
    "skills",
    "max_daily_cost",
    "sandbox",
    "hosts",
    "max_disk",
    "outside_sandbox",
    "tools",
    *("secrets", "requests", "env", "variables"),
}

_WITHOUT_SEARCH = ("bedrock", "cohere", "groq", "huggingface", "mistral", "ollama", "openai-chat", "vllm")


def faults(
    settings: Settings, options: Options, prompt: str, *, trusted: bool, default_model: str | None
) -> dict[str, str]:
    """By option. `default_model` is for a task that names none."""
    found = dict(_without_a_sandbox(options, trusted)) | dict(secrets.faults(settings, options))
    if prices.cap_was_set(settings, options) and (model := _unpriced(settings, options, default_model)):
        found["max_daily_cost"] = prices.no_price(model)
    if fault := engine_of(options.model or default_model).fault_in(prompt, options.verify):
        found["prompt"] = f"prompt: {fault}"
    return found | dict(_beyond_the_model(settings, options, options.model or default_model))


def uses_search(settings: Settings, options: Options) -> bool:
    """A configured server keeps its name against a built-in tool that came later."""
    return "search" in options.tools and "search" not in settings.mcp


def no_effort(model: str) -> str:
    return f"{model} cannot be told an effort. Remove effort, or choose a model that takes one."


def no_search(model: str) -> str:
    return f"{model} has no web search. Remove search from tools, and add an MCP server that searches."


def _beyond_the_model(settings: Settings, options: Options, model: str | None) -> Iterator[tuple[str, str]]:
    """What its name alone shows. A worker, which has the provider's library, checks the rest."""
    if model is None:
        return
    is_called = engine_of(model).calls_model
    if options.effort and not is_called:
        yield "effort", no_effort(model)
    if options.skills and not engine_of(model).has_agent:
        yield "skills", f"{model} has no agent to read skills. Remove skills, or choose a model."
    if engine_of(model).is_outside and options.fallback_models:
        yield "fallback_models", f"No model can take over from {model}. Remove fallback_models."
    if "max_daily_cost" in options.model_fields_set and outside_agents.reports_no_cost(model):
        yield (
            "max_daily_cost",
            f"max_daily_cost cannot limit {model}, which reports no cost. Use max_daily_tokens.",
        )
    if uses_search(settings, options) and (not is_called or model.partition(":")[0] in _WITHOUT_SEARCH):
        yield "tools", no_search(model)


def fault_in_agent_table(settings: Settings) -> str | None:
    found = faults(settings, Options(), "", trusted=False, default_model=settings.agent.model)
    return f"[agent] {found['max_daily_cost']}" if found else None


def _without_a_sandbox(options: Options, trusted: bool) -> Iterator[tuple[str, str]]:
    if options.sandbox:
        return
    # On an untrusted task it still says where fetch may go unasked.
    if options.hosts and (trusted or "fetch" not in options.tools):
        yield "hosts", "hosts does not limit commands without sandbox. Set sandbox, or remove hosts."
    if options.max_disk:
        yield "max_disk", "max_disk limits nothing without sandbox. Set sandbox, or remove max_disk."
    if options.outside_sandbox:
        yield (
            "outside_sandbox",
            "outside_sandbox needs sandbox, or every command is outside. Set sandbox, or use always_ask.",
        )


def _unpriced(settings: Settings, options: Options, default_model: str | None) -> str | None:
    if not engine_of(model := options.model or default_model).calls_model:
        return None
    fallbacks = settings.agent.fallback_models if options.fallback_models is None else options.fallback_models
    return next((name for name in (model, *fallbacks) if name and not prices.is_known(settings, name)), None)
