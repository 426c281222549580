"""The tokens and the price of one call."""

import math
from contextlib import suppress
from dataclasses import replace

from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.usage import RequestUsage

from tareas.config.settings import ModelTable
from tareas_workers.model.conversation import Usage
from tareas_workers.model.http_body import HttpBody, Json

# Errs on the high side, since the limits rest on it.
_BYTES_A_TOKEN = 3
# In US dollars, where the model's prices have none: what Anthropic and OpenAI charge.
_PRICE_OF_A_SEARCH = 0.01


def of_response(response: ModelResponse, body: HttpBody, prices: ModelTable) -> Usage:
    is_estimate = not response.usage.input_tokens
    if is_estimate:
        response = replace(response, usage=_estimate(response, body))
    used, cost = response.usage, _cost(response, body, prices)
    return Usage(used.input_tokens, used.output_tokens, cost, used.cache_read_tokens, is_estimate)


def _estimate(response: ModelResponse, body: HttpBody) -> RequestUsage:
    texts = [response.text, response.thinking, *(str(call.args) for call in response.tool_calls)]
    written = sum(len(text.encode(errors="replace")) for text in texts if text)
    return RequestUsage(
        input_tokens=math.ceil(body.request_size / _BYTES_A_TOKEN),
        output_tokens=response.usage.output_tokens or math.ceil(written / _BYTES_A_TOKEN),
        cost=response.usage.cost,
    )


def of_broken_call(model: Model, body: HttpBody, prices: ModelTable) -> Usage | None:
    reported = body.usage
    # Anthropic alone counts cached tokens apart from the input.
    read, written = (_count(reported, f"cache_{use}_input_tokens") for use in ("read", "creation"))
    details = reported.get("prompt_tokens_details") or reported.get("input_tokens_details")
    used = RequestUsage(
        input_tokens=_count(reported, "prompt_tokens") or _count(reported, "input_tokens") + read + written,
        output_tokens=_count(reported, "completion_tokens") or _count(reported, "output_tokens"),
        cache_read_tokens=read or _count(details if isinstance(details, dict) else {}, "cached_tokens"),
        cache_write_tokens=written,
    )
    if not used.total_tokens:
        return None
    origin: Json = {"model_name": model.model_name, "provider_name": model.system}
    return of_response(ModelResponse([], usage=used, provider_url=model.base_url, **origin), body, prices)


def _count(usage: Json, key: str) -> int:
    count = usage.get(key)
    return count if isinstance(count, int) and 0 < count < 10**9 else 0


def _cost(response: ModelResponse, body: HttpBody, prices: ModelTable) -> float | None:
    """What the provider billed, else by the configured prices, else by the published ones."""
    used, billed = response.usage, _billed(response, body)
    # A gateway says 0 for a model whose price it does not know.
    if billed or not used.total_tokens:
        return billed
    if prices.input_price is not None and prices.output_price is not None:
        tokens = used.input_tokens * prices.input_price + used.output_tokens * prices.output_price
        return tokens / 10**6 + _PRICE_OF_A_SEARCH * _searches(used)
    if billed is None:
        with suppress(LookupError, ValueError):
            return _published(response)
    return billed


def _published(response: ModelResponse) -> float:
    priced = response.cost()
    unpriced = 0 if getattr(priced.model_price, "web_searches_kcount", None) else _searches(response.usage)
    return float(priced.total_price) + _PRICE_OF_A_SEARCH * unpriced


def _searches(used: RequestUsage) -> int:
    return getattr(used, "web_searches", 0) or used.details.get("web_search_requests", 0)


def _billed(response: ModelResponse, body: HttpBody) -> float | None:
    for said in (response.usage.cost, body.usage.get("cost"), body.headers.get("x-litellm-response-cost")):
        with suppress(ValueError):
            if 0 <= (cost := float(str(said))) < 10**6:
                return cost
    return None
