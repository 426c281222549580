"""Whether a cap in dollars can work, which takes a price for the model."""

from functools import lru_cache

from tareas.config import Settings
from tareas.task.definition import Options

# These put the cost in each reply.
_REPORTING = ("openrouter",)


def cap_was_set(settings: Settings, options: Options) -> bool:
    """The default caps are not warned of: they would nag everyone with a free, local model."""
    return "max_daily_cost" in options.model_fields_set | settings.agent.model_fields_set


def idle_cap(settings: Settings, options: Options, model: str) -> str | None:
    if not cap_was_set(settings, options):
        return None
    table = settings.models.get(model)
    return None if (table and table.input_price is not None) or _is_published(model) else no_price(model)


def no_price(model: str) -> str:
    return (
        f"max_daily_cost cannot limit {model}, whose price is unknown. "
        f'Set input_price and output_price under [models."{model}"].'
    )


@lru_cache(maxsize=256)
def _is_published(model: str) -> bool:
    from genai_prices import Usage, calc_price

    provider, _, name = model.partition(":")
    try:
        calc_price(Usage(input_tokens=1), name, provider_id=provider.removesuffix("-chat"))
    except LookupError:
        return provider in _REPORTING
    return True
