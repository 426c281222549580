"""Makes what a model or an agent has sent fit to be stored."""

from collections.abc import Callable
from typing import Any

Mask = Callable[[str], str]

# In characters. Both are more than any model can write in one reply.
LARGEST_STORED = 1_000_000
LONGEST_TEXT = 300_000


def masked(value: Any, mask: Mask) -> Any:
    if isinstance(value, str):
        # JSON can carry half of a surrogate pair, which no database accepts.
        return mask(value.encode(errors="replace").decode())
    if isinstance(value, dict):
        return {masked(key, mask): masked(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [masked(item, mask) for item in value]
    return value
