"""The values that pass between a run and its model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from tareas.errors import TareasError
from tareas_workers.model.images import Image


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
class Usage:
    input_tokens: int
    output_tokens: int
    cost: float | None
    """In US dollars; None when the price is unknown."""
    cached_tokens: int = 0
    is_estimate: bool = False
    """The server reported no usage."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Reply:
    text: str
    calls: tuple[Call, ...]
    usage: Usage
    cut_off: bool
    """The provider ended the reply at its length limit."""
    native: str
    """The reply with what its provider wants back on later turns, such as thinking signatures."""
    searches: tuple[str, ...] = ()
    """What the provider looked up on the web for it."""


@dataclass(frozen=True)
class Turn:
    reply: Reply
    results: tuple[str, ...]
    """One for each call, by position."""
    remark: str = ""
    """What Tareas itself says after the results."""
    images: Mapping[int, Sequence[Image]] = field(default_factory=dict)
    """Those of each result that has any, by its index in `results`."""


@dataclass(frozen=True)
class ModelCall:
    instructions: str
    prompt: str
    turns: Sequence[Turn]
    tools: Sequence[Tool]
    effort: Literal["low", "medium", "high"] | None = None
    search: bool = False
    lasting: int = 0
    """So many characters of the instructions get a place of their own in the provider's cache."""

    @property
    def images(self) -> list[Image]:
        return [image for turn in self.turns for images in turn.images.values() for image in images]


class ModelError(TareasError):
    """The model gave no reply. `retry` says whether asking again later may help."""

    def __init__(
        self, message: str, *, retry: bool = False, retry_after: float | None = None, too_many: bool = False
    ) -> None:
        super().__init__(message)
        self.too_many = too_many
        self.retry = retry
        self.retry_after = retry_after


class RefusalError(ModelError):
    """The model or its provider's filter declined to answer."""


class UsageLimitError(ModelError):
    """The plan's allowance is used up until a time that the provider named."""

    def __init__(self, message: str, reset: datetime) -> None:
        super().__init__(message)
        self.reset = reset


class ImagesRefusedError(ModelError):
    """The request may be answered without its images."""


class TooLongError(ModelError):
    """The request does not fit the context window, whose size in tokens may be known."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window
