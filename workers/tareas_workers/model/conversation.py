"""The values that pass between a run and its model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tareas.errors import TareasError


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any] | None
    """None when the model sent something that is not a JSON object."""


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[Call, ...]
    input_tokens: int
    output_tokens: int
    cost: float | None
    """In US dollars; None when the price is unknown."""
    cut_off: bool
    """The provider ended the reply early, at its length limit or by its content filter."""
    native: str
    """The reply with what its provider wants back on later turns, such as thinking signatures."""


@dataclass(frozen=True)
class Turn:
    reply: Reply
    results: tuple[str, ...]
    """One for each call, by position."""


class ModelError(TareasError):
    """The model gave no reply. `retry` says whether asking again later may help."""

    def __init__(self, message: str, *, retry: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry = retry
        self.retry_after = retry_after
