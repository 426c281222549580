"""What one-way and two-way ntfy channels both know of the service."""

from contextlib import suppress
from typing import Any

# Android's power saving holds back anything lower.
WAKING_PRIORITY = 4
# One request can cost four messages: itself, a reminder, and an edit of each.
_KEPT_SHARE = 0.4
# A server with no quota set reports 17,280 a day, and results may use nearly all of that.
_MOST_KEPT = 100


def spare_messages(account: Any) -> int | None:
    """How many more messages results may use today, from the answer to /v1/account. None if it is unclear."""
    with suppress(TypeError, KeyError):
        kept = min(account["limits"]["messages"] * _KEPT_SHARE, _MOST_KEPT)
        return int(account["stats"]["messages_remaining"] - kept)
    return None
