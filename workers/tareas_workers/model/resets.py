"""Reads from a provider's error when a plan's usage limit resets. Each provider says it in its own way."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

# No plan's period is longer than a month, so a later time is a mistake.
_FURTHEST = timedelta(days=32)
# A shorter Retry-After asks only for a slower pace.
_LONG_RETRY_SECS = 3600
_ANTHROPIC = re.compile(r"regain access on (\d{4}-\d\d-\d\d)(?: at (\d\d:\d\d) UTC)?")


def reset_in(error: object, message: str, retry_after: float | None) -> datetime | None:
    """`error` is the error's JSON, and `retry_after` is that of a 429."""
    now = datetime.now(UTC)
    with suppress(ValueError, OverflowError, OSError):
        if (reset := _named(error, message, retry_after, now)) and now < reset < now + _FURTHEST:
            return reset
    return None


def _named(error: object, message: str, retry_after: float | None, now: datetime) -> datetime | None:
    match error:
        case {"resets_in_seconds": int(secs) | float(secs)}:
            return now + timedelta(seconds=secs)
        case {"resets_at": int(instant) | float(instant)}:
            return datetime.fromtimestamp(instant, UTC)
        case {"metadata": {"headers": {"X-RateLimit-Reset": str(millis)}}} if "per-day" in message:
            return datetime.fromtimestamp(int(millis) / 1000, UTC)
    if said := _ANTHROPIC.search(message):
        return datetime.fromisoformat(f"{said[1]}T{said[2] or '00:00'}Z")
    if retry_after and (retry_after >= _LONG_RETRY_SECS or "per day" in message):
        return now + timedelta(seconds=retry_after)
    return None
