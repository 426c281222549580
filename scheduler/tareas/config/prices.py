"""Whether a cap in dollars can work, which takes a price for the model."""

from functools import lru_cache

from tareas.config.settings import Settings
from tareas.task.definition import Options

# These put the cost in each reply.
_REPORTING = ("openrouter",)


def cap_was_set(settings: Settings, options: Options) -> bool:
    """The default caps need no price, or nobody could begin with a free, local model."""
    return "max_daily_cost" in options.model_fields_set | settings.agent.model_fields_set


def is_known(settings: Settings, model: str) -> bool:
    table = settings.models.get(model)
    return bool(table and table.input_price is not None) or _is_published(model)


def no_price(model: str) -> str:
    return (
        f"max_daily_cost cannot limit {model}, whose price is unknown. "
        f'Set input_price and output_price under [models."{model}"], to 0 if it is free, '
        "or use max_daily_tokens instead."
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
