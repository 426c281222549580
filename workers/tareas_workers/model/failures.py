"""Says in one line why a request failed, and whether it is worth making again."""

import math
from collections.abc import Callable

import httpx2
from pydantic_ai import exceptions

from tareas_workers.model.conversation import ModelError
from tareas_workers.model.providers import PREFIXES

LONGEST_MESSAGE = 400
PASSING_STATUSES = (408, 409, 429)
CAUSES = {
    401: "did not accept the API key",
    403: "denied access",
    404: "was not found",
    408: "timed out",
    429: "is limiting requests",
    529: "is overloaded",
}


def explain(error: Exception, model: str, timeout: float, mask: Callable[[str], str]) -> ModelError:
    cause, retry = _cause(error, model, timeout)
    detail = _detail(error)
    # Masked before it is shortened: half a secret would no longer match.
    line = " ".join(mask(f"{model} {cause}: {detail}" if detail else f"{model} {cause}").split())
    if len(line) > LONGEST_MESSAGE:
        line = line[: LONGEST_MESSAGE - 1] + "…"
    line = line.encode(errors="replace").decode()
    return ModelError(line, retry=retry, retry_after=_retry_after(error) if retry else None)


def _cause(error: Exception, model: str, timeout: float) -> tuple[str, bool]:
    if isinstance(error, exceptions.ModelHTTPError):
        status = error.status_code
        if isinstance(error, exceptions.ModelQuotaExceededError):
            return f"has no quota or credit left (HTTP {status})", False
        cause = CAUSES.get(status, "failed" if status >= 500 else "refused the request")
        prefix = PREFIXES.get(model.partition(":")[0])
        if status == 401 and prefix:
            cause += f" in {prefix}_API_KEY"
        return f"{cause} (HTTP {status})", status in PASSING_STATUSES or status >= 500
    if isinstance(error, TimeoutError):
        return f"did not answer within {timeout:g} s", True
    if isinstance(error, exceptions.ModelConnectionError | httpx2.TransportError | OSError):
        return "could not be reached", True
    if isinstance(error, exceptions.ModelQuotaExceededError):
        return "has no quota or credit left", False
    if isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError):
        return "refused the request", False
    if isinstance(error, exceptions.ModelAPIError | exceptions.UnexpectedModelBehavior):
        return "sent a broken reply", True
    if isinstance(error, TypeError | AttributeError):
        # The SDKs do not validate what they receive, so a missing field surfaces as one of these.
        return "sent a reply that could not be read", True
    return f"could not be asked ({type(error).__name__})", False


def _detail(error: BaseException) -> str:
    if isinstance(error, exceptions.ModelHTTPError):
        said = error.body
        for key in ("error", "message"):
            if isinstance(said, dict):
                said = said.get(key, said)
        return str(said or "")
    if isinstance(error, exceptions.ModelConnectionError):
        # The SDKs say only "Connection error."; the reason is further down.
        reason: BaseException | None = error
        while reason is not None:
            if isinstance(reason, httpx2.TransportError):
                return str(reason) or type(reason).__name__
            reason = reason.__cause__
    return error.message if isinstance(error, exceptions.AgentRunError) else str(error)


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
