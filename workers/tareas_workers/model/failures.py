"""Says in one line why a call gave no usable reply, and whether it is worth making again."""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress

import httpx2
from pydantic_ai import exceptions
from pydantic_ai.messages import ModelResponse

from tareas.config.providers import VARIABLES
from tareas_workers.model.conversation import ModelError, RefusalError, TooLongError, UsageLimitError
from tareas_workers.model.finish_reasons import ending_of, reason_of
from tareas_workers.model.http_body import LARGEST_BODY, HttpBody, SilenceError
from tareas_workers.model.resets import reset_in
from tareas_workers.proxies import ProxySettingError, proxy_for

Mask = Callable[[str], str]

LONGEST_MESSAGE = 400
PASSING_STATUSES = (408, 409, 429)
CAUSES = {
    401: "did not accept the API key",
    402: "has no quota or credit left",
    403: "denied access",
    404: "was not found",
    408: "timed out",
    429: "is limiting requests",
    529: "is overloaded",
}
_NO_ROOM = "has no room for the conversation"
# Pydantic AI knows the words of the hosted providers, but not those of llama.cpp, LM Studio or gateways.
_TOO_LONG = re.compile(
    r"(exceed|longer|greater|larger|overflow).{0,40}context.(size|length|window|limit)"
    r"|context.(size|length|window).{0,30}exceeded|(prompt|input) is too long|maximum (context|model) length",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:context length is|context length of(?: only)?|context size \(|tokens >) ?(\d{4,8})\b"
)


def explain(
    error: Exception, model: str, url: str | None, body: HttpBody, timeout: float, mask: Mask
) -> ModelError:
    if body.is_too_large:
        return ModelError(f"{model} sent more than {LARGEST_BODY // 10**6} MB in one reply")
    detail, retry_after = _said(body.error) or _detail(error), _retry_after(error)
    status = error.status_code if isinstance(error, exceptions.ModelHTTPError) else None
    if reset := reset_in(body.error, detail, retry_after if status == 429 else None):
        return UsageLimitError(_line(f"{model} has reached a usage limit", detail, mask), reset)
    if (
        isinstance(error, exceptions.ModelContextWindowExceededError)
        or status == 413
        or (status != 429 and _TOO_LONG.search(detail))
    ):
        window = _WINDOW.search(detail)
        return TooLongError(_line(f"{model} {_NO_ROOM}", detail, mask), int(window[1]) if window else None)
    cause, retry = _cause(error, model, timeout)
    if body.error and not status:
        cause = "reported an error"
    if url and (proxy := proxy_for(url)) and (retry or status in (None, 403)):
        cause += f" through {proxy}"
    # OpenRouter answers 402 with Retry-After while other calls under way have reserved the credit.
    retry = retry or (status == 402 and retry_after is not None)
    line = _line(f"{model} {cause}", detail, mask)
    return ModelError(line, retry=retry, retry_after=retry_after if retry else None, too_many=status == 429)


def may_be_about_images(error: Exception, explained: ModelError) -> bool:
    """Servers refuse an image in words of their own, and llama.cpp and Ollama do it with status 500."""
    if not isinstance(error, exceptions.ModelHTTPError) or isinstance(
        explained, TooLongError | UsageLimitError
    ):
        return False
    return error.status_code in (400, 404, 415, 422) or (
        error.status_code == 500 and "image" in _detail(error).lower()
    )


def in_response(response: ModelResponse, model: str, body: HttpBody, mask: Mask) -> ModelError | None:
    """The failure in a response that arrived in good order."""
    ending, reason = ending_of(response), reason_of(response)
    if ending == "refused":
        explanation = (response.provider_details or {}).get("refusal") or _said(body.error)
        return RefusalError(_line(f"{model} refused to answer", str(explanation or reason), mask))
    if ending == "no room":
        return TooLongError(_line(f"{model} {_NO_ROOM}", reason, mask))
    # The provider announced a tool call and sent none. If the call is in the text, the model is asked to
    # correct it instead.
    if (
        reason in ("tool_calls", "function_call", "tool_use")
        and not response.tool_calls
        and "{" not in (response.text or "")
    ):
        ending, reason = "broken", "it announced a tool call and sent none"
    if ending == "broken" or body.error:
        return ModelError(
            _line(f"{model} broke off its reply", _said(body.error) or reason, mask), retry=True
        )
    return None


def _line(cause: str, detail: str, mask: Mask) -> str:
    # Masked before it is shortened: half a secret would no longer match.
    line = " ".join(mask(f"{cause}: {detail}" if detail else cause).split())
    if len(line) > LONGEST_MESSAGE:
        line = line[: LONGEST_MESSAGE - 1] + "…"
    return line.encode(errors="replace").decode()


def _cause(error: Exception, model: str, timeout: float) -> tuple[str, bool]:
    if isinstance(error, exceptions.ModelHTTPError):
        status = error.status_code
        if isinstance(error, exceptions.ModelQuotaExceededError):
            return f"{CAUSES[402]} (HTTP {status})", False
        cause = CAUSES.get(status, "failed" if status >= 500 else "refused the request")
        if status == 401 and (names := VARIABLES.get(model.partition(":")[0])):
            cause += f" in {names.key}"
        return f"{cause} (HTTP {status})", status in PASSING_STATUSES or status >= 500
    if isinstance(error, SilenceError):
        return f"sent nothing for {error.secs:g} s", True
    if isinstance(error, TimeoutError):
        return f"did not answer within {timeout:g} s", True
    if isinstance(error, exceptions.ModelConnectionError | httpx2.TransportError | OSError):
        return "could not be reached", not isinstance(_transport_error(error), ProxySettingError)
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return CAUSES[402], False
    if isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError):
        return "refused the request", False
    if isinstance(error, exceptions.ModelAPIError | exceptions.UnexpectedModelBehavior):
        return "sent a broken reply", True
    if isinstance(error, TypeError | AttributeError):
        # The SDKs do not validate what they receive, so a missing field surfaces as one of these.
        return "sent a reply that could not be read", True
    return f"could not be asked ({type(error).__name__})", False


def _said(error: object) -> str:
    match error:
        # OpenRouter says only "Provider returned error", and quotes that provider's answer here.
        case {"metadata": {"raw": raw} as metadata} if raw:
            with suppress(ValueError, TypeError, RecursionError):
                raw = json.loads(raw)
            return f"{metadata.get('provider_name') or 'Its provider'} said: {_message(raw)}"
    return _message(error)


def _message(error: object) -> str:
    for key in ("error", "Error", "message", "Message"):
        if isinstance(error, dict):
            error = error.get(key, error)
    return str(getattr(error, "message", error) or "")


def _detail(error: BaseException) -> str:
    if isinstance(error, exceptions.ModelHTTPError):
        return _said(error.body)
    if isinstance(error, exceptions.ModelInvalidResponseError):
        # Its message is a dump of every field that failed validation.
        return f"it is not a model's reply: {error.body}"
    if reason := _transport_error(error):
        return str(reason) or type(reason).__name__
    return error.message if isinstance(error, exceptions.AgentRunError) else str(error)


def _transport_error(error: BaseException | None) -> httpx2.TransportError | None:
    """The SDKs say only "Connection error."; the reason is further down."""
    while error is not None and not isinstance(error, httpx2.TransportError):
        error = error.__cause__
    return error


def _retry_after(error: Exception) -> float | None:
    if not isinstance(error, exceptions.ModelAPIError):
        return None
    seconds = error.retry_after
    if seconds is None and isinstance(error, exceptions.ModelHTTPError):
        # Pydantic AI reads whole seconds, dates and milliseconds, but not "1.5".
        try:
            seconds = float((error.headers or {}).get("retry-after", ""))
        except ValueError:
            return None
    return seconds if seconds is not None and 0 <= seconds < math.inf else None
